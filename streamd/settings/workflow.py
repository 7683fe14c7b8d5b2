"""Finds where a job's prompt, seed, size and first frame go in a ComfyUI workflow, and which node saves the clip."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streamd.h3 import rules as h3
from streamd.settings.generators import ComfySettings
from streamd.settings.workflow_file import Graph, is_link, needed_for, node_name, read_graph, title_of

H3_NODES = ("MiniMaxH3ImageToVideo", "MiniMaxH3ReferenceToVideo")
VIDEO_SAVERS = ("SaveVideo", "SaveWEBM", "VHS_VideoCombine", "SaveAnimatedWEBP", "SaveAnimatedPNG")
SEED_INPUTS = ("noise_seed", "seed")
REFERENCE_INPUTS = ("ref_images.", "ref_audios.", "ref_videos.", "ref_video_audios.")
_SHAPE = {"width": ("width", 1344), "height": ("height", 768), "frames": ("length", 124)}
"""By setting: the H3 node's input, and the default."""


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
    shape_is_known: bool
    """If not, some of those three are H3's defaults, and the first clip will show the true length."""
    takes_h3_format: bool
    notes: list[str]
    """What the operator may not expect, in whole sentences."""

    @property
    def reference_node(self) -> str | None:
        """The one that a cast's pictures and voices go to."""
        found = [each for each, node in self.graph.items() if node["class_type"] == H3_NODES[1]]
        return found[0] if len(found) == 1 else None


def read_workflow(settings: ComfySettings) -> Workflow:
    """Blocks. Raises WorkflowError."""
    with _blaming("workflow"):
        exported = read_graph(settings.workflow)
    with _blaming("output"):
        output = _output(exported, settings.output)
    graph, notes = copy.deepcopy(needed_for(exported, output)), list[str]()
    named: dict[str, list[Input]] = {}
    for key, names in settings.inputs:
        with _blaming(f"inputs.{key}"):
            named[key] = [_input(graph, name, may_be_absent=key == "first_frame") for name in names]
    h3_node = _h3_node(graph, required=not named["prompt"])
    width, height, frames = (_set_shape(graph, k, getattr(settings, k), named[k], h3_node, notes) for k in _SHAPE)
    prompt, first_frame = named["prompt"] or [Input(str(h3_node), "prompt")], named["first_frame"]
    if h3_node and graph[h3_node]["class_type"] == H3_NODES[0] and not first_frame:
        first_frame = [Input(h3_node, "first_frame")]
        if [key for key in ("first_frame", "last_frame") if graph[h3_node]["inputs"].pop(key, None)]:
            notes.append("The workflow's own first or last frame is left out, because clips start from text.")
    if settings.chain and not first_frame:
        raise WorkflowError("chain", "this workflow has no place for a first frame; name one in inputs.first_frame")
    for node, name in prompt:
        graph[node]["inputs"][name] = ""
    graph = needed_for(graph, output)
    seeds = (Input(each, name) for each, node in graph.items() for name in SEED_INPUTS if name in node["inputs"])
    if not (seed := named["seed"] or list(seeds)):
        notes.append("The workflow has no seed, so a prompt always gives the same clip. Name one in inputs.seed.")
    is_h3 = any(node["class_type"].startswith("MiniMaxH3") for node in graph.values())
    takes_h3_format = settings.prompt_format == "h3" if settings.prompt_format else is_h3
    is_known = bool(h3_node) or all(named[key] for key in _SHAPE)
    return Workflow(graph, output, prompt, seed, first_frame, width, height, frames, is_known, takes_h3_format, notes)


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
    if required and len(found) != 1:
        texts = [f'"{each}.{name}"' for each, node in graph.items() for name in node["inputs"] if _is_text(name)]
        cause = "several MiniMax H3 nodes" if found else "no MiniMax H3 node"
        example = ", ".join(texts[:8]) or '"6.text"'
        raise WorkflowError("inputs.prompt", f"the workflow has {cause}; say where the prompt goes, such as {example}")
    return found[0] if len(found) == 1 else None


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
    graph: Graph, key: str, wanted: int | None, named: list[Input], h3_node: str | None, notes: list[str]
) -> int:
    """A setting comes first, and then a number in the workflow. What a link would give is not known."""
    h3_input, default = _SHAPE[key]
    if not (inputs := named or ([Input(h3_node, h3_input)] if h3_node else [])):
        if wanted:
            raise WorkflowError(key, f"the workflow has no H3 node to take it; say where it goes in inputs.{key}")
        return default
    exported = graph[inputs[0].node]["inputs"].get(inputs[0].name)
    value = wanted or (exported if isinstance(exported, int) else default)
    if not named:
        with _blaming(key):
            value = h3.check_frames(value) if key == "frames" else h3.check_side(value)
        if is_link(exported) and not wanted:
            notes.append(
                f"The workflow works out its {h3_input} in another node. {value} is used; set {key} for another."
            )
    for node, name in inputs if wanted or not named else ():
        graph[node]["inputs"][name] = value
    return value
