"""Stage keys: a hash of everything that a result depends on, and of nothing else."""

import ast
import functools
import hashlib
import importlib.metadata
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]

_SAMPLES = (
    "cell.py components.py connectivity.py results.py api.py compiling laws microstructure "
    "stages/samples.py store/chunks.py config/cell.py config/phases.py config/microstructure.py "
    "config/generators.py"
)
_TRAINING = "components.py results.py store/datasets.py surrogates/*.py config/models.py"
MODULES = {
    "walks": f"{_SAMPLES} fem loading config/loading.py",
    "dolfinx": f"{_SAMPLES} fem",
    "quadtree": f"{_SAMPLES} quadtree",
    "gather": "stages/gather.py store/writing.py store/labels.py results.py",
    "import": "stages/existing.py plan/existing.py store/writing.py store/labels.py loading",
    "paths": f"{_TRAINING} surrogates/paths compiling laws/scalar.py config/models_paths.py",
    "images": f"{_TRAINING} surrogates/images config/models_images.py",
    "metrics": "stages/learn.py",
    "report": "stages/report.py report",
}
"""The source that each kind of work runs: files, folders and patterns under the package."""

_SOLVERS = ("numpy", "scipy", "numba", "scikit-sparse")
_DOLFINX = (*_SOLVERS, "fenics-dolfinx", "fenics-basix", "pyfftw")
LIBRARIES = {
    "walks": _DOLFINX,
    "dolfinx": _DOLFINX,
    "quadtree": _SOLVERS,
    "paths": ("numpy", "numba", "torch"),
    "images": ("numpy", "torch"),
}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(file: Path) -> str:
    """SHA-256. A folder in the settings is a stack of pictures, whose order counts."""
    if file.is_dir():
        from rvefactory.microstructure.readers import image_files

        return hashlib.sha256("".join(map(file_hash, image_files(file))).encode()).hexdigest()
    status = file.stat()
    return _file_hash(file.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.cache
def _file_hash(file: Path, *status: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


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


def fingerprint(settings: Any, hash_of: Callable[[Path], str] = file_hash) -> Any:
    """Dumped settings, with each file's contents in place of its name."""
    return _plain(settings, lambda file: f"sha256:{hash_of(file)}")


def portable(settings: Any) -> Any:
    """Dumped settings as JSON. Files in the working folder are named so that it can move."""
    here = Path.cwd()
    return _plain(
        settings, lambda file: str(file.relative_to(here) if file.is_relative_to(here) else file)
    )


def source_files(work: str) -> list[Path]:
    found = [path for pattern in MODULES[work].split() for path in PACKAGE.glob(pattern)]
    inside = [file for path in found for kind in ("*.py", "*.j2") for file in path.rglob(kind)]
    return sorted({path for path in found + inside if path.is_file()})


def code_digest(work: str) -> str:
    return digest(
        {
            file.relative_to(PACKAGE).as_posix(): _meaning(file.read_bytes(), file.name)
            for file in source_files(work)
        }
    )


@functools.cache
def _meaning(source: bytes, name: str) -> str:
    """A hash of the syntax tree, which comments, docstrings and layout leave unchanged."""
    if name.endswith(".py"):
        tree = ast.parse(source, name)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = [line for line in node.body if not _is_docstring(line)]
        source = ast.dump(tree).encode()
    return hashlib.sha256(source).hexdigest()


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)


@functools.cache
def _version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def versions(names: Iterable[str]) -> dict[str, str]:
    """Of those packages that are installed."""
    return {name: version for name in names if (version := _version(name))}
