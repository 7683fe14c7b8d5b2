"""What ComfyUI finds wrong with a graph or a job, in plain words."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.comfyui.jobs import Record, entries, table
from streamd.generators.server_http import ServerHttp
from streamd.settings.workflow_file import Graph, node_name

MOST_NAMED = 5
_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,11}")
_NO_NODE = re.compile(r"node (.+) does not exist")
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory", re.IGNORECASE)


def refusal(body: dict[str, Any], graph: Graph, http: ServerHttp) -> JobFailed:
    """From the answer to a graph that did not pass validation."""
    error = table(body.get("error"))
    causes = [
        _node_fault(graph, node_id, table(fault))
        for node_id, faults in table(body.get("node_errors")).items()
        for fault in entries(table(faults).get("errors"))
    ]
    if error.get("type") == "missing_node_type":
        causes = [_missing_node(str(table(error.get("extra_info")).get("class_type")))]
    elif absent := _NO_NODE.search(str(error.get("message"))):  # Older servers give it no type of its own.
        causes = [_missing_node(absent[1])]
    named = [http.quoted(cause) for cause in causes[:MOST_NAMED] or [error.get("message") or "it gave no reason"]]
    return JobFailed(FailureReason.REFUSED, f"ComfyUI refused the workflow: {'; '.join(named)}")


def failure_of(record: Record, graph: Graph, http: ServerHttp) -> JobFailed:
    if record.status == "cancelled":
        return JobFailed(FailureReason.SERVER_ERROR, "somebody cancelled the job in ComfyUI")
    kind, said = record.error.get("exception_type"), record.error.get("exception_message")
    where = http.quoted(node_name(graph, str(record.error["node_id"]))) if "node_id" in record.error else "a node"
    if _OUT_OF_MEMORY.search(f"{kind} {said}"):
        fix = "lower width, height or frames"
        return JobFailed(FailureReason.SERVER_ERROR, f"the GPU ran out of memory in {where}; {fix}", unloaded=True)
    return JobFailed(FailureReason.SERVER_ERROR, f"{where} failed: {http.quoted(said or 'ComfyUI gave no reason')}")


def missing_parts(graph: Graph, classes: dict[str, dict[str, Any]]) -> Iterator[str]:
    """`classes` holds what /object_info says of each class in the graph, which is nothing if it is absent."""
    yield from (_missing_node(name) for name, description in classes.items() if not description)
    for node_id, node in graph.items():
        declared = table(classes[node["class_type"]].get("input"))
        for name, form in (table(declared.get("required")) | table(declared.get("optional"))).items():
            value, choices = node["inputs"].get(name), _choices(entries(form))
            if isinstance(value, str) and choices is not None and _is_missing(value, choices, entries(form)):
                yield _missing_file(graph, node_id, value, choices)


def _choices(form: list[Any]) -> list[str] | None:
    """Older nodes list their choices in place of a type."""
    listed = table(form[-1]).get("options") if form[:1] == ["COMBO"] else form[0] if form else None
    return [choice for choice in listed if isinstance(choice, str)] if isinstance(listed, list) else None


def _is_missing(value: str, choices: list[str], form: list[Any]) -> bool:
    """Only files are judged, since a custom node may take other values than it lists."""
    # A loader of uploads lists the top of the input folder alone, and takes files from anywhere in it.
    is_unlisted = "/" in value and any(key.endswith("_upload") for key in table(form[-1]))
    return bool(_FILE_NAME.fullmatch(value)) and value not in choices and not is_unlisted


def _node_fault(graph: Graph, node_id: str, fault: dict[str, Any]) -> str:
    value = table(fault.get("extra_info")).get("received_value")
    if fault.get("type") == "value_not_in_list" and isinstance(value, str) and _FILE_NAME.fullmatch(value):
        return _missing_file(graph, node_id, value, [])
    return f"{node_name(graph, node_id)}: {fault.get('message')} ({fault.get('details')})"


def _missing_node(class_name: str) -> str:
    return f'the server has no node "{class_name}"; update ComfyUI, or install the custom node'


def _missing_file(graph: Graph, node_id: str, file: str, present: list[str]) -> str:
    similar = "".join(f' (it has "{close}")' for close in difflib.get_close_matches(file, present, n=1))
    return f'the server has no file "{file}" for {node_name(graph, node_id)}{similar}; put it there, or export again'
