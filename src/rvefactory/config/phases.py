"""A phase: `void`, one of our laws, or a law from the user's file."""

import functools
import operator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    Discriminator,
    PlainSerializer,
    PlainValidator,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    create_model,
)

from rvefactory.laws import LAWS, Law
from rvefactory.laws.base import LawFile
from rvefactory.laws.files import run_file
from rvefactory.settings import choices

NAMES = {law.model_fields["law"].default: law for law in LAWS}


def _from_file(law: type[Law]) -> type[Law]:
    """A user's law may extend one of ours, whose `law` field admits only its own name."""
    return create_model(law.__name__, __base__=law, law=(LawFile, ...))


def _users_law(value: Any, info: ValidationInfo) -> Law:
    if isinstance(value, Law):
        return value
    source = value["law"]
    if isinstance(source, str):
        file, _, name = source.rpartition(":")
        source = {"file": file, "name": name}
    source = LawFile.model_validate(source, context=info.context)
    defined = {
        name: member
        for name, member in run_file(source.file).items()
        if isinstance(member, type) and issubclass(member, Law) and member.update is not Law.update
    }
    if source.name not in defined:
        raise ValueError(
            f"{source.file} has no law '{source.name}'. {choices(source.name, defined)}"
        )
    return _from_file(defined[source.name]).model_validate(
        value | {"law": source}, context=info.context
    )


def _kind(value: Any) -> str:
    if not isinstance(value, dict | Law):
        return "<void>"
    law = dict(value).get("law")
    if law is None:
        return "<void>"
    if isinstance(law, dict | LawFile) or ".py:" in str(law):
        return "FILE.py:NAME"
    return str(law)


def _void(value: Any) -> str:
    if isinstance(value, dict):
        raise ValueError(f"needs the key law. Allowed: {', '.join(NAMES)}, FILE.py:NAME")
    if value != "void":
        raise ValueError(f"should be void or a block such as {{law: elastic, ...}}, not {value!r}")
    return value


_USERS_SCHEMA = {
    "type": "object",
    "properties": {"law": {"type": "string", "pattern": r"\.py:\w+$"}},
    "required": ["law"],
}
_MEMBERS = [
    *(Annotated[law, Tag(name)] for name, law in NAMES.items()),
    Annotated[
        Law,
        PlainValidator(_users_law),
        WithJsonSchema(_USERS_SCHEMA),
        Tag("FILE.py:NAME"),
    ],
    Annotated[str, PlainValidator(_void), WithJsonSchema({"const": "void"}), Tag("<void>")],
]


def _dump(phase: Any, info: Any) -> Any:
    return phase if phase == "void" else phase.model_dump(mode=info.mode)


if TYPE_CHECKING:
    Phase = Law | Literal["void"]
else:
    Phase = Annotated[
        functools.reduce(operator.or_, _MEMBERS), Discriminator(_kind), PlainSerializer(_dump)
    ]
