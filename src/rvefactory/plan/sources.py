"""Our own source files, read without running them: what each imports, and what it means."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rvefactory.store.hashing import PACKAGE


@dataclass(frozen=True)
class Imported:
    """`from module import name`, or `import module`. Ours are named without `rvefactory.`."""

    module: str
    name: str = ""


@dataclass(frozen=True)
class Source:
    meaning: str
    """A hash that comments, docstrings, layout and the words of errors leave unchanged."""
    imports: tuple[Imported, ...]
    """From our package, late ones included."""
    libraries: frozenset[str]
    """The other top-level modules that it imports."""
    texts: frozenset[str]
    """Its string constants, among which are the names of its templates."""


def file_of(module: str) -> Path | None:
    place = PACKAGE.joinpath(*module.split("."))
    return next(filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py"))), None)


def read_source(file: Path) -> Source:
    return _parse(file.read_bytes(), file.name)


def meaning(file: Path) -> str:
    if file.suffix == ".py":
        return read_source(file).meaning
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def _parse(text: bytes, name: str) -> Source:
    tree = ast.parse(text, name)
    imports, texts = [], set()
    for node in _running(tree):
        match node:
            case ast.Import():
                imports += [(alias.name, "") for alias in node.names]
            case ast.ImportFrom():
                imports += [(node.module or "", alias.name) for alias in node.names]
            case ast.Constant(value=str(constant)):
                texts.add(constant)
            case ast.Raise(exc=ast.Call() as error):
                error.args = [each for each in error.args if not _is_text(each)]
            case ast.Module() | ast.ClassDef() | ast.FunctionDef():
                node.body = [line for line in node.body if not _is_docstring(line)]
    split = [(*module.partition("."), name) for module, name in imports]
    return Source(
        hashlib.sha256(ast.dump(tree).encode()).hexdigest(),
        tuple(Imported(inner, name) for top, _, inner, name in split if top == PACKAGE.name),
        frozenset(top for top, *_ in split if top != PACKAGE.name),
        frozenset(texts),
    )


def _running(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node but those that only a type checker reads. A node may be pruned as it passes."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        match node:
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                waiting += node.orelse
            case _:
                waiting += ast.iter_child_nodes(node)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def _is_docstring(line: ast.stmt) -> bool:
    return isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)
