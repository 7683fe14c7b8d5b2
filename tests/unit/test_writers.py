"""Core's state has one writer. import-linter checks the layers; this checks what imports cannot show."""

import ast

from tests.support.paths import ROOT

SOURCE = ROOT / "streamd"
OWN_STATE = ("self", "self.trial", "case")


def assigned_attributes(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                yield path, node


def test_nothing_outside_core_assigns_a_field_of_its_objects():
    inside = set((SOURCE / "core").rglob("*.py"))
    fields = {node.attr for _, node in assigned_attributes(inside)}
    assert {"state", "drained", "cancelled", "slate_is_forced"} <= fields
    outside = assigned_attributes(set(SOURCE.rglob("*.py")) - inside)
    foreign = [
        (path, node) for path, node in outside if ast.unparse(node.value) not in OWN_STATE and node.attr in fields
    ]
    assert [f"{path.relative_to(ROOT)}: {ast.unparse(node)}" for path, node in foreign] == []
