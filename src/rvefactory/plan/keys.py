"""Stage keys: a hash of everything that a result depends on, and of nothing else."""

import ast
import functools
import hashlib
from pathlib import Path

from rvefactory.store.hashing import PACKAGE, digest

_SAMPLES = (
    "cell.py tensors connectivity.py results.py api.py compiling laws microstructure "
    "stages/samples.py store/chunks.py config/cell.py config/phases.py config/microstructure.py "
    "config/generators.py"
)
_TRAINING = "tensors results.py store/datasets.py surrogates/*.py config/models.py"
MODULES = {
    "walks": f"{_SAMPLES} fem loading config/loading.py",
    "dolfinx": f"{_SAMPLES} fem",
    "quadtree": f"{_SAMPLES} quadtree",
    "gather": "stages/gather.py store/writing.py store/labels.py results.py",
    "import": "stages/existing.py plan/existing.py store/writing.py store/labels.py loading",
    "paths": f"{_TRAINING} surrogates/paths compiling config/models_paths.py",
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
