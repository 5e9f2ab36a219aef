"""What every block of settings is built on."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError


def nearest(given: object, allowed: Iterable[str]) -> str:
    """A question that suggests the name that was meant; empty if none is close."""
    close = difflib.get_close_matches(str(given).lower(), list(allowed), n=1)
    return f"Did you mean '{close[0]}'? " if close else ""


def choices(given: object, allowed: Iterable[str]) -> str:
    """The end of a message about a wrong name: the nearest right one, then all of them."""
    allowed = list(allowed)
    return f"{nearest(given, allowed)}Allowed: {', '.join(allowed)}"


class Settings(BaseModel):
    """An immutable block that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict) or cls.model_config["extra"] != "forbid":
            return data
        allowed = [field.alias or name for name, field in cls.model_fields.items()]
        if unknown := [key for key in data if key not in allowed]:
            text = f"unknown key '{unknown[0]}'. {choices(unknown[0], allowed)}"
            context = {"text": text, "count": len(unknown)}
            raise PydanticCustomError("unknown_key", "{text}", context)
        for name, field in cls.model_fields.items():  # pydantic would read true as 1
            kinds = field.annotation, *get_args(field.annotation)
            if isinstance(data.get(name), bool) and bool not in kinds:
                raise ValueError(f"{name} cannot be {str(data[name]).lower()}")
        return data


def resolve(path: Path, info: ValidationInfo) -> Path:
    """Paths are relative to the file that names them: the `folder` of the validation context."""
    folder = Path((info.context or {}).get("folder", "."))
    resolved = (folder / path.expanduser()).absolute()
    if not resolved.exists():
        raise ValueError(f"{resolved} does not exist")
    return resolved


# Every `Path` in validated settings is an input, which stage keys hash by its contents.
InputPath = Annotated[Path, AfterValidator(resolve)]


def _as_pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(pair: tuple) -> tuple:
    if pair[0] > pair[1]:
        raise ValueError(f"a range is [lowest, highest], not {list(pair)}")
    return pair


type Span[T] = Annotated[
    tuple[T, T],
    BeforeValidator(_as_pair, json_schema_input_type=float | tuple[float, float]),
    AfterValidator(_ordered),
]
"""[lowest, highest] of a value that is drawn at random; one number fixes it."""
