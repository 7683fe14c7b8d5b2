"""The JSON Schema of a settings model, with the keys' docstrings as descriptions.

pydantic could read those itself, but every command would then parse the source as it starts.
"""

import ast
import functools
import inspect
import itertools
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

Schema = dict[str, Any]


def schema_of(model: type[BaseModel], title: str) -> Schema:
    schema = model.model_json_schema(schema_generator=_ForToml)
    return {"$schema": _ForToml.schema_dialect, "title": title, **schema}


def description_of(model: type[BaseModel], key: str) -> str:
    for holder in (each for each in model.__mro__ if each.__module__.startswith("streamd.")):
        if text := _docstrings(holder).get(key):
            return text
    if (variable := f"{key.removesuffix('_file')}_env") in model.model_fields:
        return f"A file that holds it, in place of `{variable}`."
    if not (text := model.model_fields[key].description):
        raise LookupError(f"{model.__name__}.{key} has no docstring; write one for the manual")
    return text


@functools.cache
def _docstrings(holder: type) -> dict[str, str]:
    (definition,) = ast.parse(inspect.getsource(holder)).body
    return {
        key.target.id: " ".join(ast.literal_eval(after.value).split())
        for key, after in itertools.pairwise(definition.body)
        if isinstance(key, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


class _ForToml(GenerateJsonSchema):
    """TOML has no null: a key is left out instead."""

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        found = super().default_schema(schema)
        if schema.get("default") is None or isinstance(schema["default"], BaseModel):
            found.pop("default", None)
        return found

    def tagged_union_schema(self, schema: Any) -> Schema:
        return {"oneOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        found = super().model_schema(schema)
        for key, each in found["properties"].items():
            each["description"] = description_of(schema["cls"], key)
            each.pop("format", None)
            if key == "generators":
                del each["default"]  # A whole rehearsal's table.
        return {name: value for name, value in found.items() if name not in ("title", "description")}
