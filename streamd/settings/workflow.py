"""Finds where a job's prompt, seed, size and first frame go in a ComfyUI workflow, and which node saves the clip."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streamd.h3 import rules as h3
from streamd.media.size import Size
from streamd.settings.generators.servers import ComfySettings
from streamd.settings.workflow_file import Graph, is_link, needed_for, node_name, read_graph, title_of
from streamd.settings.workflow_samples import leave_samples_out
from streamd.settings.workflow_shape import number_in

H3_NODES = ("MiniMaxH3ImageToVideo", "MiniMaxH3ReferenceToVideo")
VIDEO_SAVERS = ("SaveVideo", "SaveWEBM", "VHS_VideoCombine", "SaveAnimatedWEBP", "SaveAnimatedPNG")
SEED_INPUTS = ("noise_seed", "seed")
_SHAPE = {"width": "width", "height": "height", "frames": "length"}
"""The H3 node's input for each setting."""


class WorkflowError(ValueError):
    def __init__(self, key: str, fix: str) -> None:
        super().__init__(fix)
        self.key = key
        """The generator's setting that is at fault."""


class Input(NamedTuple):
    node: str
    name: str


@dataclass(frozen=True)
class Workflow:
    graph: Graph
    """Only what the output needs, with the size and the length already set."""
    output: str
    prompt: list[Input]
    seed: list[Input]
    first_frame: list[Input]
    width: int
    height: int
    frames: int
    size_inputs: tuple[list[Input], list[Input]]
    """Those that take the width, and those that take the height."""
    shape_is_known: bool
    """If not, some of those three are H3's defaults, and the first clip will show the true length."""
    takes_h3_format: bool
    notes: list[str]
    """What the operator may not expect, in whole sentences."""

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    def graph_at(self, size: Size) -> Graph:
        """A copy whose inputs may be changed."""
        graph = {each: node | {"inputs": dict(node["inputs"])} for each, node in self.graph.items()}
        for side, places in zip(size, self.size_inputs, strict=True) if size != self.size else ():
            for node, name in (place for place in places if place.node in graph):
                graph[node]["inputs"][name] = side
        return graph

    @property
    def reference_node(self) -> str | None:
        """The one that a cast's pictures and voices go to."""
        found = [each for each, node in self.graph.items() if node["class_type"] == H3_NODES[1]]
        return found[0] if len(found) == 1 else None


def read_workflow(settings: ComfySettings, ratio: float = 16 / 9) -> Workflow:
    """Blocks. `ratio` is the channel's. Raises WorkflowError."""
    with _blaming("workflow"):
        exported = read_graph(settings.workflow)
    with _blaming("output"):
        output = _output(exported, settings.output)
    graph, notes = copy.deepcopy(needed_for(exported, output)), list[str]()
    named: dict[str, list[Input]] = {}
    for key, names in settings.inputs:
        with _blaming(f"inputs.{key}"):
            named[key] = [_input(graph, name, may_be_absent=key == "first_frame") for name in names]
    h3_node = _h3_node(graph, required=not named["prompt"]) or _custom_h3_node(graph, named["prompt"])
    wanted = {key: getattr(settings, key) for key in _SHAPE} | (settings.size._asdict() if settings.sizes else {})
    with _blaming("sizes"):
        if settings.sizes and not (h3_node or (named["width"] and named["height"])):
            raise ValueError(
                "the workflow has no H3 node to take them; name their places in inputs.width and inputs.height"
            )
        for size in settings.listed_sizes if any(_is_h3(graph, each) for each in graph) else ():
            h3.check_size(size)
    (width, widths), (height, heights), (frames, _) = (
        _set_shape(graph, key, wanted[key], named[key], h3_node, ratio) for key in _SHAPE
    )
    prompt = _with_the_same_text(graph, named["prompt"] or [Input(str(h3_node), "prompt")])
    for node, name in prompt:
        graph[node]["inputs"][name] = ""
    first_frame = named["first_frame"]
    if h3_node and graph[h3_node]["class_type"] == H3_NODES[0] and not first_frame:
        first_frame = [Input(h3_node, "first_frame")]
        keys = () if settings.keep_media else ("first_frame", "last_frame")
        if [key for key in keys if graph[h3_node]["inputs"].pop(key, None)]:
            notes.append("The workflow's own first or last frame is left out, because clips start from text.")
    if settings.chain and not first_frame:
        raise WorkflowError("chain", "this workflow has no place for a first frame; name one in inputs.first_frame")
    if not settings.keep_media:
        first_frame = [each for place in first_frame for each in _fed_by_its_loader(graph, place)]
        with _blaming("workflow"):
            if samples := leave_samples_out(graph, output, set(first_frame)):
                notes.append(
                    f"What the workflow loads in {', '.join(samples)} is left out; keep_media = true keeps it."
                )
    graph = needed_for(graph, output)
    for each in graph:
        if graph[each]["class_type"] in H3_NODES and _has_its_own_text(graph, each, prompt):
            notes.append(f'The prompt in {node_name(graph, each)} stays, unless inputs.prompt names "{each}.prompt".')
    seeds = (Input(each, name) for each, node in graph.items() for name in SEED_INPUTS if name in node["inputs"])
    if not (seed := named["seed"] or list(seeds)):
        notes.append("The workflow has no seed, so a prompt always gives the same clip. Name one in inputs.seed.")
    is_h3 = any(_is_h3(graph, each) for each in graph)
    takes_h3_format = settings.prompt_format == "h3" if settings.prompt_format else is_h3
    is_known = bool(width and height and frames)
    width, height, frames = width or 1344, height or 768, frames or 124
    return Workflow(
        graph,
        output,
        prompt,
        seed,
        first_frame,
        width,
        height,
        frames,
        (widths, heights),
        is_known,
        takes_h3_format,
        notes,
    )


@contextlib.contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise WorkflowError(key, str(error)) from error


def _output(graph: Graph, name: str | None) -> str:
    if name:
        return _only(graph, [each for each in graph if name in _names_of(graph, each)], name)
    savers = [each for each, node in graph.items() if node["class_type"] in VIDEO_SAVERS]
    if not savers:
        raise ValueError("the workflow has no Save Video node; add one, or give the id or title of the node that saves")
    if len(savers) > 1:
        raise ValueError(f"several nodes save a video; give the id or title of one of {_listed(graph, savers)}")
    return savers[0]


def _h3_node(graph: Graph, *, required: bool) -> str | None:
    found = [each for each, node in graph.items() if node["class_type"] in H3_NODES]
    if required and len({str(graph[each]["inputs"].get("prompt")) for each in found}) != 1:
        texts = [f'"{each}.{name}"' for each, node in graph.items() for name in node["inputs"] if _is_text(name)]
        cause = "several MiniMax H3 nodes with different prompts" if found else "no MiniMax H3 node"
        example = ", ".join(texts[:8]) or '"6.text"'
        raise WorkflowError("inputs.prompt", f"the workflow has {cause}; say where the prompt goes, such as {example}")
    # Of several passes, the first sets the size.
    return min(found, key=lambda each: len(needed_for(graph, each)), default=None)


def _custom_h3_node(graph: Graph, prompt: list[Input]) -> str | None:
    """One that was named for the prompt, and takes a size and a length as ComfyUI's own do."""
    shaped = (each for each, _ in prompt if graph[each]["inputs"].keys() >= {*_SHAPE.values()})
    return next((each for each in shaped if _is_h3(graph, each)), None)


def _is_h3(graph: Graph, node_id: str) -> bool:
    return "MiniMaxH3" in graph[node_id]["class_type"]


def _has_its_own_text(graph: Graph, node_id: str, prompt: list[Input]) -> bool:
    text = graph[node_id]["inputs"].get("prompt")
    sources = needed_for(graph, text[0]) if is_link(text) else {}
    return bool(text) and not any(place.node in sources for place in prompt)


def _with_the_same_text(graph: Graph, places: list[Input]) -> list[Input]:
    """A second pass has a copy of the prompt. An empty text is as likely to be the negative one."""
    texts = [text for node, name in places if (text := graph[node]["inputs"].get(name))]
    inputs = ((each, name, value) for each, node in graph.items() for name, value in node["inputs"].items())
    same = (Input(each, name) for each, name, value in inputs if value in texts and "negative" not in name)
    of_h3 = [Input(each, "prompt") for each, node in graph.items() if node["class_type"] in H3_NODES]
    empty = [place for place in of_h3 if graph[place.node]["inputs"].get("prompt") == "" and not texts]
    return list(dict.fromkeys([*places, *same, *empty]))


def _fed_by_its_loader(graph: Graph, place: Input) -> list[Input]:
    """A clip that has no first frame must do without the loader, so the frame goes straight to what that feeds."""
    if graph[place.node]["class_type"] != "LoadImage":
        return [place]
    inputs = ((each, name, value) for each, node in graph.items() for name, value in node["inputs"].items())
    return [Input(each, name) for each, name, value in inputs if value == [place.node, 0] and name != "image"] or [
        place
    ]


def _is_text(name: str) -> bool:
    return name in ("text", "prompt", "positive_prompt")


def _input(graph: Graph, name: str, *, may_be_absent: bool) -> Input:
    """From "<node id or title>.<input>". Either part may hold dots. An export leaves out inputs that have no link."""
    labels = [(each, label) for each in graph for label in _names_of(graph, each) if name.startswith(f"{label}.")]
    longest = max((label for _, label in labels), key=len, default=name.rpartition(".")[0] or name)
    if not labels and any(name in _names_of(graph, each) for each in graph):
        raise ValueError(f'name the input after the node, as in "{name}.text"')
    node = _only(graph, [each for each, label in labels if label == longest], longest)
    input_name, inputs = name[len(longest) + 1 :], graph[node]["inputs"]
    if input_name not in inputs and not may_be_absent:
        raise ValueError(f'{node_name(graph, node)} has no input "{input_name}"; use one of {", ".join(inputs)}')
    return Input(node, input_name)


def _names_of(graph: Graph, node_id: str) -> set[str]:
    """A title that is another node's id does not count."""
    return {node_id} | ({title_of(graph[node_id])} - graph.keys())


def _only(graph: Graph, found: list[str], name: str) -> str:
    if not found:
        raise ValueError(
            f'no node that makes the clip has the id or title "{name}"; there are {_listed(graph, [*graph])}'
        )
    if len(found) > 1:
        raise ValueError(f'several nodes have the title "{name}"; use one of the ids {", ".join(found)}')
    return found[0]


def _listed(graph: Graph, nodes: list[str]) -> str:
    return ", ".join(f'{each} ("{title_of(graph[each])}")' for each in nodes[:30])


def _set_shape(
    graph: Graph, key: str, wanted: int | None, named: list[Input], h3_node: str | None, ratio: float
) -> tuple[int | None, list[Input]]:
    """The value, if it is known, and where it goes. A setting comes first, and then the workflow's own."""
    if not (inputs := named or ([Input(h3_node, _SHAPE[key])] if h3_node else [])):
        if wanted:
            raise WorkflowError(key, f"the workflow has no H3 node to take it; say where it goes in inputs.{key}")
        return None, []
    exported = graph[inputs[0].node]["inputs"].get(inputs[0].name)
    value = wanted or round(number_in(graph, exported, key, ratio) or 0) or None
    if not named:
        if not value:
            ask = "frames" if key == "frames" else "width and height"
            raise WorkflowError(key, f"the workflow works out its {_SHAPE[key]} in a way that is not known; set {ask}")
        with _blaming(key):
            value = h3.check_frames(value) if key == "frames" else h3.check_side(value)
        # A latent or another pass of the same shape must stay so. One of its own, such as an upscale, keeps that.
        same = (each for each, node in graph.items() if node["inputs"].get(_SHAPE[key], ()) == exported)
        inputs += [Input(each, _SHAPE[key]) for each in same if is_link(exported) or _is_h3(graph, each)]
    for node, name in inputs if wanted or not named else ():
        graph[node]["inputs"][name] = value
    return value, inputs
