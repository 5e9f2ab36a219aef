"""Hashes of settings and files, and the versions of libraries."""

import functools
import hashlib
import importlib.metadata
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from rvefactory.errors import InputError

PACKAGE = Path(__file__).parents[1]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(file: Path) -> str:
    """SHA-256 of a stored file, which is written once."""
    status = file.stat()
    return _file_hash(file.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.cache
def _file_hash(file: Path, version: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def input_hash(path: Path) -> str:
    """Of every file behind one of the user's inputs: a stack of pictures, or a header and its data.

    For a single file, it is that file's SHA-256.
    """
    from rvefactory.microstructure.files import version

    return _input_hash(path.absolute(), tuple(map(version, _mesh_files(path) or [path])))


def input_files(path: Path) -> list[Path]:
    """Every file that reading an input may open."""
    from rvefactory.microstructure import files

    return _mesh_files(path) or files.input_files(path)


def _mesh_files(path: Path) -> list[Path]:
    """Empty for an input that is no mesh."""
    from rvefactory.config.microstructure import MESH_FORMATS

    if path.suffix.lower() not in MESH_FORMATS:
        return []
    from rvefactory.meshes import mesh_files

    files = mesh_files(path)
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"{path} keeps a part of its mesh in {missing[0]}, which does not exist")
    return files


@functools.cache
def _input_hash(path: Path, version: object) -> str:
    files = input_files(path)
    hashes = "".join(_file_hash(file, version) for file in files)
    return hashes if files == [path] else hashlib.sha256(hashes.encode()).hexdigest()


def _plain(value: Any, convert: Callable[[Path], Any]) -> Any:
    """Dumped settings as JSON, in which 2 and 2.0 are one number."""
    match value:
        case dict():
            return {str(key): _plain(item, convert) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item, convert) for item in value]
        case Path():
            return convert(value)
        case float() if value.is_integer():
            return int(value)
    return value


def fingerprint(settings: Any, hash_of: Callable[[Path], str] = input_hash) -> Any:
    """Dumped settings, with each file's contents in place of its name."""
    return _plain(settings, lambda file: f"sha256:{hash_of(file)}")


def named_files(settings: Any) -> list[Path]:
    """The inputs that dumped settings name."""
    files: list[Path] = []
    _plain(settings, files.append)
    return files


def portable(settings: Any) -> Any:
    """Dumped settings as JSON. Files in the working folder are named so that it can move."""
    here = Path.cwd()
    return _plain(
        settings, lambda file: str(file.relative_to(here) if file.is_relative_to(here) else file)
    )


@functools.cache
def _version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def versions(names: Iterable[str]) -> dict[str, str]:
    """Of those packages that are installed."""
    return {name: version for name in names if (version := _version(name))}
