"""Reads a ComfyUI workflow that was exported in API format."""

import json
from pathlib import Path
from typing import Any

from streamd.system.files import read_text

Graph = dict[str, dict[str, Any]]
"""By node id: `class_type`, `inputs`, and perhaps `_meta` with a `title`. A link is [node id, output index]."""

MOST_NODES = 2000
EXPORT = "open it in ComfyUI, choose File > Export (API), and name that file"


def read_graph(path: Path) -> Graph:
    """Blocks. Raises ValueError with the cause and the fix."""
    if path.suffix.lower() in (".png", ".webp", ".mp4"):
        raise ValueError(f"{path} is a picture or a video; {EXPORT}")
    text = read_text(path)
    try:
        graph = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}); {EXPORT}") from error
    if isinstance(graph, dict) and isinstance(graph.get("nodes"), list):
        raise ValueError(f"{path} is the editor's ordinary save, which a server cannot run; {EXPORT}")
    if isinstance(graph, dict) and isinstance(inner := graph.get("prompt"), dict) and "class_type" not in inner:
        graph = inner  # The body of a request, as ComfyUI's own examples save it.
    if not (graph and isinstance(graph, dict)):
        raise ValueError(f"{path} is not a workflow in API format; {EXPORT}")
    if len(graph) > MOST_NODES:
        raise ValueError(f"{path} has more than {MOST_NODES} nodes; remove those that the clip does not need")
    for node_id, node in graph.items():
        if not (isinstance(node, dict) and isinstance(node.get("inputs"), dict)):
            raise ValueError(f'{path} is not a workflow in API format, since "{node_id[:40]}" is no node; {EXPORT}')
        if not isinstance(node.get("class_type"), str):
            fix = "update the ComfyUI that exports the workflow, or install the custom node there, and export again"
            raise ValueError(f"node {node_id} in {path} has no class, so ComfyUI did not know it; {fix}")
    return graph


def title_of(node: dict[str, Any]) -> str:
    meta = node.get("_meta")
    return str(meta.get("title") or node["class_type"]) if isinstance(meta, dict) else str(node["class_type"])


def node_name(graph: Graph, node_id: str) -> str:
    return f'node {node_id} ("{title_of(graph[node_id])}")' if node_id in graph else f"node {node_id}"


def is_link(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int)


def needed_for(graph: Graph, node_id: str) -> Graph:
    """That node and all that feed it, in the graph's order."""
    needed, unvisited = set[str](), [node_id]
    while unvisited:
        if (each := unvisited.pop()) in graph and each not in needed:
            needed.add(each)
            unvisited += [value[0] for value in graph[each]["inputs"].values() if is_link(value)]
    return {each: node for each, node in graph.items() if each in needed}
