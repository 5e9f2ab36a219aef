"""What every block of settings is built on."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Settings(BaseModel):
    """An immutable block that refuses unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def resolve(path: Path, info: ValidationInfo) -> Path:
    """Paths are relative to the file that names them: the `folder` of the validation context."""
    folder = Path((info.context or {}).get("folder", "."))
    resolved = (folder / path.expanduser()).absolute()
    if not resolved.exists():
        raise ValueError(f"{resolved} does not exist")
    return resolved


# Every `Path` in validated settings is an input, which stage keys hash by its contents.
InputPath = Annotated[Path, AfterValidator(resolve)]
