"""From a YAML file to validated settings, or to a message that names the key at fault."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from rvefactory.errors import InputError
from rvefactory.settings import choices, nearest

FAULTS_SHOWN = 10
KINDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text",
    "path": "a file name",
    "list": "a list",
    "tuple": "a list",
    "dict": "a block of keys",
    "model": "a block of keys",
    "model_attributes": "a block of keys",
}


TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Reads what was typed, where YAML 1.1 takes `no` for false, 010 for 8 and 1:30 for 90."""

    yaml_implicit_resolvers: dict = {}

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """A key is a name, such as 1.10, or a plain whole number. YAML would let one repeat."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for place, (key, value) in enumerate(node.value):
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                if key.tag != f"{TAG}merge" and not re.fullmatch(r"0|-?[1-9][0-9]*", key.value):
                    node.value[place] = (yaml.ScalarNode(f"{TAG}str", key.value), value)
        return node


# The values of YAML 1.2. Where a setting is true or false, it also takes the text yes or no.
_DIGITS = "[0-9][0-9_]*"
_DECIMAL = rf"({_DIGITS}\.?[0-9_]*|\.{_DIGITS})([eE][-+]?[0-9]+)?"
for _kind, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": f"[-+]?{_DIGITS}|0x[0-9a-fA-F]+",
    "float": rf"[-+]?({_DECIMAL}|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"{TAG}{_kind}", re.compile(rf"({_pattern})\Z"), None)


def _construct_integer(loader: _Loader, node: yaml.ScalarNode) -> int:
    return int(node.value.replace("_", ""), 16 if node.value.startswith("0x") else 10)


_Loader.add_constructor(f"{TAG}int", _construct_integer)


def read_yaml(file: Path) -> dict:
    """The block of keys that a YAML file holds."""
    try:
        with Path(file).open("rb") as stream:
            data = yaml.load(stream, _Loader)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{file} should hold 'key: value' lines")
    return data


def read_settings[T](model: type[T], file: Path) -> T:
    """Validate a YAML file. Its paths are relative to its folder."""
    data = read_yaml(file)
    try:
        return validate(model, data, Path(file).parent)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def validate[T](model: type[T], data: Any, folder: Path = Path(), where: str = "") -> T:
    """`model` is a class of settings or a union of them; `where` is the key that holds `data`."""
    try:
        return TypeAdapter(model).validate_python(data, context={"folder": folder})
    except ValidationError as error:
        lines = []
        for keys, faults in _by_key(error.errors(), data).items():
            name = ".".join(str(key) for key in (where, *keys) if key != "")
            lines.append(f"{name}: {_describe(faults)}" if name else _describe(faults))
        raise InputError("\n".join(lines[:FAULTS_SHOWN])) from None


def _keys(fault: ErrorDetails, data: Any) -> tuple:
    """Where a fault is in the user's file: pydantic's location, less the names of union members."""
    keys = []
    for key in fault["loc"]:
        in_block = isinstance(data, dict) and key in data
        in_list = isinstance(data, list | tuple) and isinstance(key, int) and key < len(data)
        if in_block or in_list:
            keys.append(key)
            data = data[key]
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], str):
        keys.append(fault["loc"][-1])
    return tuple(keys)


def _expected(fault: ErrorDetails) -> str | None:
    """What was wanted, where the value is of the wrong kind altogether."""
    if fault["type"] == "literal_error":
        return fault["ctx"]["expected"]
    kind, _, reason = fault["type"].rpartition("_")
    return KINDS.get(kind) if reason in ("type", "parsing") else None


def _distance(fault: ErrorDetails) -> float:
    """How far the user's value is from the member of a union that reported this fault."""
    if _expected(fault):
        return float("inf")
    return fault["ctx"]["count"] if fault["type"] == "unknown_key" else 0


def _by_key(faults: list[ErrorDetails], data: Any) -> dict[tuple, list[ErrorDetails]]:
    """Every member of a union reports a fault. Keep those of the member that was meant."""
    found: dict[tuple, list[ErrorDetails]] = {}
    for fault in faults:
        found.setdefault(_keys(fault, data), []).append(fault)
    parents = {keys[:depth] for keys in found for depth in range(len(keys))}
    return {
        keys: [fault for fault in group if _distance(fault) == min(map(_distance, group))]
        for keys, group in found.items()
        if keys not in parents
    }


def _describe(faults: list[ErrorDetails]) -> str:
    fault = faults[0]
    given, context = fault["input"], fault.get("ctx", {})
    if _expected(fault):
        wanted = " or ".join(dict.fromkeys(str(_expected(each)) for each in faults))
        names = re.findall(r"'([^']*)'", wanted)
        hint = nearest(given, names)
        shown = "empty" if given is None else f"{given!r:.80}"
        return f"should be {wanted}, not {shown}. {hint}".strip()
    match fault["type"]:
        case "missing":
            return "is required" if isinstance(fault["loc"][-1], str) else "the list is too short"
        case "union_tag_invalid":
            names = re.findall(r"'([^']*)'", context["expected_tags"])
            names = [name for name in names if not name.startswith("<")]
            return f"'{context['tag']}' is unknown. {choices(context['tag'], names)}"
        case "union_tag_not_found":
            return f"needs the key {context['discriminator']}"
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] in ("too_short", "too_long"):
        return message.partition(" ")[2].replace(" after validation", "")
    if message.startswith("Input "):
        return f"{message.removeprefix('Input ')}, not {given!r:.80}"
    return message
