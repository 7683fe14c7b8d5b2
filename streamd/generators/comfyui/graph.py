"""One job's graph, from the workflow."""

from collections import Counter
from collections.abc import Sequence

from streamd.generators.protocol import JobRequest
from streamd.h3.plan import Reference
from streamd.h3.prompt_format import description_of
from streamd.settings.workflow import SEED_INPUTS, Workflow
from streamd.settings.workflow_file import Graph, needed_for
from streamd.settings.workflow_samples import REFERENCE_INPUTS

FOLDER = "streamd"
"""Inside ComfyUI's input and output folders."""
LOADER_ID = "streamd-first-frame"
OTHER_SEEDS = 2**24
"""An input that is not called a seed may take a smaller range than a sampler's."""
_LOADERS = {"image": "LoadImage", "audio": "LoadAudio"}


def graph_for(
    workflow: Workflow, request: JobRequest, uploaded_frame: str | None, uploaded_references: Sequence[str] = ()
) -> Graph:
    graph = workflow.graph_at(request.size or workflow.size)
    for node, name in (place for place in workflow.seed if place.node in graph):
        graph[node]["inputs"][name] = request.seed if name in SEED_INPUTS else request.seed % OTHER_SEEDS
    for node, name in (place for place in workflow.prompt if place.node in graph):
        graph[node]["inputs"][name] = request.script if workflow.takes_h3_format else description_of(request.script)
    for node, name in (place for place in workflow.first_frame if uploaded_frame and place.node in graph):
        if graph[node]["class_type"] == "LoadImage":
            graph[node]["inputs"][name] = uploaded_frame
        else:
            graph[LOADER_ID] = {"class_type": "LoadImage", "inputs": {"image": uploaded_frame}}
            graph[node]["inputs"][name] = [LOADER_ID, 0]
    if request.references and workflow.reference_node:
        _link_references(graph, workflow.reference_node, request.references, uploaded_references)
    # A name of its own also keeps the server's cache from answering with an old file.
    if "filename_prefix" in (saver := graph[workflow.output]["inputs"]):
        saver["filename_prefix"] = f"{FOLDER}/{request.job_id}"
    return needed_for(graph, workflow.output)


def _link_references(graph: Graph, node: str, files: Sequence[Reference], names: Sequence[str]) -> None:
    """They replace the workflow's own, which would shift their labels."""
    inputs = {name: value for name, value in graph[node]["inputs"].items() if not name.startswith(REFERENCE_INPUTS)}
    counts = Counter[str]()
    for file, name in zip(files, names, strict=True):
        loader = f"streamd-{file.kind}-{counts[file.kind]}"
        graph[loader] = {"class_type": _LOADERS[file.kind], "inputs": {file.kind: name}}
        inputs[f"ref_{file.kind}s.ref_{file.kind}_{counts[file.kind]}"] = [loader, 0]
        counts[file.kind] += 1
    graph[node]["inputs"] = inputs
