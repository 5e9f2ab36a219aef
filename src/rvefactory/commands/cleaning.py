"""Stored results that no config in the folder refers to, and that results/ does not show."""

import os
import re
import shutil
from pathlib import Path

from rvefactory.errors import InputError
from rvefactory.plan import links
from rvefactory.plan.planner import Plan
from rvefactory.plan.tasks import STAGES
from rvefactory.store import chunks
from rvefactory.store.files import RECORD, RESULTS, RUNS, STORE, read_json


def find_plans() -> list[Plan]:
    """Of the YAML files with the key `studies` in this folder, and of any others that ran here.

    A config that does not validate may refer to anything, so it raises, unless it lies aside
    from the folder's own configs and never ran.
    """
    found = set()
    for folder, inner, names in Path().walk():
        inner[:] = [name for name in inner if name[0] != "." and folder / name != RESULTS]
        files = [folder / name for name in names if name.endswith((".yaml", ".yml"))]
        found |= {file for file in files if re.search(rb"\bstudies['\"]?\s*:", file.read_bytes())}
    run_here = {Path(read_json(file)["config"]) for file in RUNS.glob("*/plan.json")}
    plans = []
    for config in sorted(found | set(filter(Path.is_file, run_here))):
        try:
            plans.append(Plan(config, ranks=None))
        except InputError:
            if config in run_here or config.parent.parts[:1] in ((), ("config",)):
                raise
    if not plans:
        raise InputError("there is no config in this folder, so nothing tells what to keep")
    return plans


def unreferenced(plans: list[Plan]) -> list[Path]:
    kept: set[Path] = set()
    streams: set[Path] = set()
    for target in links.shown().values():
        _keep(links.stage_folder(target), kept)
    for plan in plans:
        streams |= plan.streams
        for task in plan.tasks.values():
            _keep(task.folder, kept)
        for file in plan.inputs:
            _keep_named(file, kept)
    unused = [
        folder
        for stage in STAGES
        for folder in sorted((STORE / stage).glob("*"))
        if folder not in kept and folder not in streams
    ]
    leftovers = [
        file
        for folder in sorted(kept | streams)
        for pattern in (".*.partial", "*.damaged")
        for file in folder.rglob(pattern)
    ]
    return unused + leftovers


def _keep(folder: Path, kept: set[Path]) -> None:
    """With all that it was made from, so that it can still be traced."""
    if folder not in kept:
        kept.add(folder)
        if (folder / RECORD).exists():
            for source in read_json(folder / RECORD)["inputs"]:
                _keep((STORE / source).parent, kept)


def _keep_named(file: Path, kept: set[Path]) -> None:
    """A study may name a file in the store."""
    if (stored := file.resolve()).is_relative_to(STORE.resolve()):
        _keep(STORE / stored.parent.relative_to(STORE.resolve()), kept)


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def describe(path: Path) -> str:
    """The study that it was made for."""
    if (path / RECORD).exists():
        record = read_json(path / RECORD)
    elif whole := next(chunks.stored_samples(sorted(path.glob("*.h5"))), None):
        record = chunks.read_provenance(whole[0])
    else:
        return "(unfinished)"
    return " ".join(filter(None, (record["study"], record["part"], f"({record['started'][:10]})")))


def delete(paths: list[Path]) -> None:
    for path in paths:
        (shutil.rmtree if path.is_dir() else os.unlink)(path)
    for link in links.shown():
        if not link.exists():
            links.remove_link(link)
