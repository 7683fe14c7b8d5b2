"""Reads the settings file, and turns each mistake in it into its key and its fix."""

import copy
import difflib
import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from streamd.settings.fields import IN_WORDS
from streamd.settings.model import Settings
from streamd.system.files import UnreadableText, read_text

Table = dict[str, Any]
Location = tuple[str | int, ...]

_EXPECTED = {
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes or a unit",
    "finite_number": "a finite number",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "path_type": "a path in quotes",
    "model_type": "a table, such as [name]",
    "model_attributes_type": "a table, such as [name]",
    "dict_type": "a table, such as { key = 1 }",
    "list_type": "a list; for tables, write the header in double brackets, as in [[generators]]",
}


@dataclass(frozen=True)
class Mistake:
    key: str
    fix: str

    def __str__(self) -> str:
        return f"{self.key}: {self.fix}"


class BadSettings(Exception):
    """`remainder` is the settings less what is wrong, where that makes sense, so that checking can go on."""

    def __init__(self, mistakes: list[Mistake], remainder: Settings | None = None) -> None:
        super().__init__("\n".join(map(str, mistakes)))
        self.mistakes = mistakes
        self.remainder = remainder


def read_table(path: Path) -> Table:
    try:
        return tomllib.loads(text := read_text(path))
    except UnreadableText as error:
        raise BadSettings([Mistake("settings file", str(error))]) from error
    except tomllib.TOMLDecodeError as error:
        hint = "check that text is in straight quotes, with / in paths, and that no key is set twice"
        if "\N{NO-BREAK SPACE}" in text:
            hint = "it holds no-break spaces, as text from a web page does; type those spaces again"
        raise BadSettings([Mistake(str(path), f"not valid TOML: {error}; {hint}")]) from error


def validate(table: Table, base: Path) -> Settings:
    """Settings from a parsed file whose relative paths start at `base`."""
    try:
        return Settings.model_validate(table, context={"base": base})
    except ValidationError as error:
        raise BadSettings(explain(error, Settings), _remainder(table, error, base)) from error


def explain(error: ValidationError, root: type[BaseModel]) -> list[Mistake]:
    """`root` is the model of the whole file."""
    return [_explain(details, root) for details in error.errors()]


def _remainder(table: Table, error: ValidationError, base: Path) -> Settings | None:
    table = copy.deepcopy(table)
    for details in error.errors():
        match _locate(details["loc"], Settings)[0]:
            case ("generators", int(index), *_):
                table["generators"][index] = {"kind": "rehearsal"}  # A stand-in keeps the others' numbers.
            case (str(section), str(key), *_) if isinstance(table.get(section), dict):
                table[section].pop(key, None)
            case (str(section), *_):
                table.pop(section, None)
    try:
        return Settings.model_validate(table, context={"base": base})
    except ValidationError:
        return None


def key_name(location: Location) -> str:
    """`generators[2].url`. Tables are counted from 1, as people count them in a file."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in location)
    return "".join(steps).removeprefix(".")


def shown(value: object) -> str:
    """A value as it would stand in the file."""
    return f"{value:g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The section classes that a field can hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)


def _explain(error: ErrorDetails, root: type[BaseModel]) -> Mistake:
    location, section = _locate(error["loc"], root)
    key, context, kind = key_name(location), error.get("ctx", {}), error["type"]
    match kind:
        case "extra_forbidden":
            return Mistake(key, _unknown_key(str(location[-1]), section, root))
        case "missing":
            return Mistake(key, "this key is required; add it")
        case "value_error":
            return Mistake(key, str(context["error"]))
        case "union_tag_not_found":
            example = "twitch" if key.startswith("chat") else "vllm-omni"
            return Mistake(f"{key}.kind", f'this key is required; add it, as in kind = "{example}"')
        case "union_tag_invalid":
            return Mistake(f"{key}.kind", _not_a_choice(context["tag"], context["expected_tags"]))
        case "literal_error":
            return Mistake(key, _not_a_choice(error["input"], context["expected"]))
        case "string_pattern_mismatch":
            # The value stays out of the message: a secret pasted where its variable's name belongs ends up here.
            return Mistake(key, f"this is not a valid name; {IN_WORDS[context['pattern']]}")
        case _ if kind in _EXPECTED:
            return Mistake(key, f"expected {_EXPECTED[kind]}")
    shown = f", not {error['input']}" if isinstance(error["input"], int | float) else ""
    return Mistake(key, error["msg"].replace("Input should", "must").replace("String should", "must") + shown)


def _locate(raw: Location, root: type[BaseModel]) -> tuple[Location, type[BaseModel]]:
    """Drop the union tags from pydantic's location, and find the section that holds its last key."""
    location: list[str | int] = []
    holder, choices = root, [root]
    for step in raw:
        if isinstance(step, int):
            location.append(step)
        elif len(choices) > 1:
            choices = [choice for choice in choices if step in get_args(choice.model_fields["kind"].annotation)]
        elif choices:
            location.append(step)
            holder = choices[0]
            field = holder.model_fields.get(step)
            choices = list(sections_in(field.annotation)) if field else []
    return tuple(location), holder


def _unknown_key(key: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    keys = list(section.model_fields)
    spelling = key.lower().replace("-", "_")
    close = difflib.get_close_matches(spelling, keys, n=1, cutoff=0.7) or [k for k in keys if k.startswith(spelling)]
    homes = [
        f"[[{name}]]" if get_origin(field.annotation) is list else f"[{name}]"
        for name, field in root.model_fields.items()
        if any(key in other.model_fields for other in sections_in(field.annotation) if other is not section)
        and section not in sections_in(field.annotation)
    ]
    if key in root.model_fields:
        return "unknown here; move it above the first [table]"
    if homes:
        return f"unknown here; move it under {' or '.join(homes)}"
    if close:
        return f'unknown key; did you mean "{close[0]}"?'
    return f"unknown key; remove it, or use one of {', '.join(keys)}"


def _not_a_choice(value: object, expected: str) -> str:
    choices = [choice.strip(" '") for choice in expected.replace(" or ", ", ").split(",")]
    close = difflib.get_close_matches(str(value).lower(), choices, n=1) if isinstance(value, str) else []
    suggestion = f'; did you mean "{close[0]}"?' if close and close[0] != value else ""
    return f"{json.dumps(value, default=str, ensure_ascii=False)} is not one of {', '.join(choices)}{suggestion}"
