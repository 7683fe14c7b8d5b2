"""Takes the author's own pictures, videos and sounds out of a workflow."""

import re

from streamd.settings.workflow_file import Graph, is_link, needed_for, node_name

REFERENCE_INPUTS = ("ref_images.", "ref_audios.", "ref_videos.", "ref_video_audios.")
_OPTIONAL = ("first_frame", "last_frame", "start_image", "end_image", "clip_vision_output", *REFERENCE_INPUTS)
_PASSED_ON = {"MiniMaxH3AddGuide": "positive", "MiniMaxH3FunControlNetApply": "model"}
"""Nodes that only add a sample to one of their inputs."""
_TASKS_WITH_MEDIA = ("i2va", "l2va", "fl2va", "ref2va", "hybrid")
"""A custom node that is set to one passes validation without its media, and then fails every job."""
_LOADER = re.compile(
    r"context_?load|load_?(?:image|audio|video|latent)|(?:image|audio|video)s?_?loader$", re.IGNORECASE
)
_MEDIA_FILE = re.compile(r"\.(?:png|jpe?g|webp|gif|mp4|mov|webm|mkv|wav|mp3|flac|ogg|m4a)(?: \[\w+\])?$", re.IGNORECASE)


def leave_samples_out(graph: Graph, output: str, also_optional: set[tuple[str, str]]) -> list[str]:
    """Changes the graph, and returns the names of the nodes that it no longer needs. Raises ValueError."""
    before = _loaders(graph, output)
    # Earlier nodes go first, so that a second pass keeps the frame that it takes from the first.
    for node_id in sorted(graph, key=lambda each: len(needed_for(graph, each))) if before else ():
        inputs = graph[node_id]["inputs"]
        for name in (name for name in [*inputs] if is_link(inputs[name]) and _loaders(graph, inputs[name][0])):
            if name.startswith(_OPTIONAL) or (node_id, name) in also_optional:
                del inputs[name]
                if str(task := inputs.get("task_type")).lower() in _TASKS_WITH_MEDIA:
                    raise ValueError(
                        f'{node_name(graph, node_id)} needs the workflow\'s own media for its task_type "{task}"; '
                        'choose "auto" or "T2VA" there and export again, or set keep_media = true'
                    )
        if (passed := _PASSED_ON.get(graph[node_id]["class_type"])) in inputs and _loaders(graph, node_id):
            for others in (node["inputs"] for node in graph.values()):
                others |= {name: inputs[passed] for name, value in others.items() if value == [node_id, 0]}
    if left := _loaders(graph, output):
        is_picture = graph[left[0]]["class_type"] == "LoadImage"
        as_frame = "name the input that it feeds in inputs.first_frame, " if is_picture else ""
        raise ValueError(
            f"{node_name(graph, left[0])} loads a file that would be in every clip; take it out of the workflow, "
            f"{as_frame}or set keep_media = true"
        )
    return [node_name(graph, each) for each in before]


def _loaders(graph: Graph, node_id: str) -> list[str]:
    return [
        each
        for each, node in needed_for(graph, node_id).items()
        if each != node_id or "filename_prefix" not in node["inputs"]
        if any(isinstance(value, str) and _MEDIA_FILE.search(value) for value in node["inputs"].values())
        or (_LOADER.search(node["class_type"]) and not any(map(is_link, node["inputs"].values())))
    ]
