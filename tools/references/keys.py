"""The pages that list the keys of the settings and of a show's file."""

import json
from collections.abc import Iterator
from typing import get_args, get_origin

from pydantic import BaseModel

from streamd.settings.fields import Applies
from streamd.settings.loading import sections_in
from tools.references.schemas import Schema, description_of, schema_of

SETTINGS_HEAD = """\
# Settings

streamd reads one TOML file: the one that `--config` names, or else `./streamd.toml`. [config/](../../config) has
examples, and [a JSON Schema](../../config/streamd.schema.json) for editors. A relative path starts at the file, and
[flags](commands.md#streamd-run) win over it. `streamd check` names each mistake with its fix.

A key that is marked **live** can be changed with `streamd set`, the console or the API. Such a change holds across
restarts, until you change that key in the file or run `streamd set --reset KEY`. SIGHUP reloads the live keys, those
marked **reload**, the lists and the shows. If anything is wrong then, nothing changes and `streamd status` says why.
Other keys and all secrets need a restart, and the status names those that wait for one.

A secret's file must be UTF-8, or UTF-16 with a byte-order mark. No child process inherits the variables that hold the
channel's secrets. A model gets the rest of the environment, such as `HF_TOKEN`.
"""
SHOW_HEAD = """\
# A show's file

It is TOML, and its paths start at the file. [Make a show](../how-to/make-a-show.md) has an example, and there is
[a JSON Schema](../../config/show.schema.json) for editors.
"""
_MARKS = {Applies.LIVE: " **live**", Applies.ON_RELOAD: " **reload**"}
_TYPES = {"integer": "a whole number", "number": "a number", "string": "text", "array": "a list", "object": "a table"}


def page(head: str, model: type[BaseModel]) -> str:
    root = schema_of(model, "")
    return "\n".join([head, *_section(model, "", root["$defs"] | {model.__name__: root})])


def _section(model: type[BaseModel], path: str, schemas: Schema) -> Iterator[str]:
    schema, fields = schemas[model.__name__], model.model_fields
    tables = {key: inner for key, field in fields.items() if (inner := list(sections_in(field.annotation)))}
    yield from ("| Key | Value | Default | |", "|---|---|---|---|")
    for key in sorted(fields.keys() - tables.keys() - {"kind"}, key=lambda key: _place(model, key)):
        each = schema["properties"][key]
        marks = "".join(words for mark, words in _MARKS.items() if mark in fields[key].metadata)
        default = f"`{json.dumps(each['default'])}`" if each.get("default", "") not in ("", []) else ""
        default = "required" if fields[key].is_required() else default
        yield f"| `{key}`{marks} | {_value(each)} | {default} | {each['description']} |"
    yield ""
    for key, choices in tables.items():
        each, name = schema["properties"][key], f"{path}{key}"
        is_list = get_origin(fields[key].annotation) is list
        most = f" There may be up to {each['maxItems']}." if "maxItems" in each else ""
        level = "####" if "kind" in fields else "###" if path else "##"
        yield from (f"{level} {f'[[{name}]]' if is_list else f'[{name}]'}", "", each["description"] + most, "")
        for choice in choices:
            if "kind" in choice.model_fields:
                (kind,) = get_args(choice.model_fields["kind"].annotation)
                yield from (f"### {kind}", "", f'`kind = "{kind}"`: {description_of(choice, "kind")}', "")
            yield from _section(choice, f"{name}.", schemas)


def _place(model: type[BaseModel], key: str) -> tuple[bool, int]:
    """Required keys come first."""
    return not model.model_fields[key].is_required(), list(model.model_fields).index(key)


def _value(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(_value, schema["anyOf"])))
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{json.dumps(each)}`" for each in choices)
    if schema["type"] == "boolean":
        return "true or false"
    if "enum" in schema.get("items", {}):
        return f"a list of {_value(schema['items'])}"
    low, high = schema.get("minimum"), schema.get("maximum")
    if high is not None:
        return f"up to {high:.0f}" if low is None else f"{low:g} to {high:.10g}"
    if most := schema.get("maxLength") or schema.get("maxItems"):
        return f"up to {most} {'characters' if schema['type'] == 'string' else 'items'}"
    return _TYPES[schema["type"]]
