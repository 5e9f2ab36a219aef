"""Running the file that defines a user's law."""

import runpy
import sys
import sysconfig
import traceback
from pathlib import Path
from typing import Any


def run_file(file: Path) -> dict[str, Any]:
    """The names that a file defines. Like a script, it can import the modules beside it.

    Python keeps an imported module for good. The user's own are forgotten here, and leave no byte
    code, so that the next run sees their edits.
    """
    known, path, no_byte_code = set(sys.modules), sys.path.copy(), sys.dont_write_bytecode
    sys.path.insert(0, str(file.parent))
    sys.dont_write_bytecode = True
    try:
        return runpy.run_path(str(file))
    except Exception as error:
        raise ValueError(f"cannot load {file}: {blame(error, file)}") from None
    finally:
        sys.path[:], sys.dont_write_bytecode = path, no_byte_code
        for name in set(sys.modules) - known:
            if _is_the_users(name):
                del sys.modules[name]


def _is_the_users(module: str) -> bool:
    file = getattr(sys.modules[module], "__file__", None) or ""
    installed = "site-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return file.endswith(".py") and not installed and module.partition(".")[0] != "rvefactory"


def blame(error: Exception, file: Path) -> str:
    """An exception from a user's law, with its line in their file."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(file)]
    return f"{''.join(lines[-1:])}{type(error).__name__}: {error}"
