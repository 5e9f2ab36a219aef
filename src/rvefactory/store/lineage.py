"""From a result back to the chunks behind it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rvefactory.errors import InputError
from rvefactory.store.chunks import read_provenance
from rvefactory.store.files import RECORD, STORE, read_json
from rvefactory.store.hashing import file_hash


@dataclass
class Step:
    """One job of a lineage."""

    file: Path
    """A chunk, or the record of a stage's folder."""
    depth: int
    record: dict[str, Any] = field(default_factory=dict)
    """Empty where the file is missing or unreadable."""
    faults: list[str] = field(default_factory=list)

    @property
    def outputs(self) -> list[Path]:
        names = self.record.get("outputs")
        return [self.file.with_name(name) for name in names] if names else [self.file]

    @property
    def inputs(self) -> dict[Path, str]:
        """With the hashes that they had."""
        named = self.record.get("inputs", {})
        return {self.file.parents[2] / name: expected for name, expected in named.items()}


def lineage(result: Path) -> list[Step]:
    """Every job behind a result, once, starting with its own."""
    if not result.exists():
        raise InputError(f"{result} does not exist")
    result = result.resolve()
    if result.suffix == ".h5" and _read(result).get("stage") == "simulate":
        return list(walk(result, set()))
    if result.is_dir() and (result / "model.json").exists():
        result /= "model.json"
    beside = (result if result.is_dir() else result.parent) / RECORD
    record = _read(beside)
    described = result.is_dir() or result.name in (RECORD, *record.get("outputs", ()))
    if record and described and (beside.parent.name == record["key"] or "inputs" not in record):
        return list(walk(beside, set()))
    for original in STORE.resolve().glob(f"*/*/{RECORD}") if result.is_file() else ():
        written = _read(original).get("outputs", {}).values()
        if any(each["sha256"] == file_hash(result) for each in written):
            return list(walk(original, set()))
    raise InputError(
        f"{result} is neither a stored result nor a copy of one in {STORE}. "
        "Name a file under results/STUDY/, such as metrics.json"
    )


def walk(
    file: Path, seen: set[Path], expected: str | None = None, depth: int = 0
) -> Iterator[Step]:
    if file in seen:
        return
    seen.add(file)
    step = Step(file, depth, _read(file))
    hashes = {file: expected} if expected else {}
    hashes |= {
        file.with_name(n): each["sha256"] for n, each in step.record.get("outputs", {}).items()
    }
    for path, recorded in hashes.items():
        if not path.is_file():
            step.faults.append(f"{path} is missing")
        elif file_hash(path) != recorded:
            step.faults.append(f"{path} has changed")
    yield step
    for source, recorded in step.inputs.items():
        yield from walk(source, seen, recorded, depth + 1)


def _read(file: Path) -> dict[str, Any]:
    try:
        return read_json(file) if file.name == RECORD else read_provenance(file)
    except (OSError, KeyError, ValueError):
        return {}


def outline(steps: list[Step]) -> Iterator[str]:
    for step in steps:
        indent, record = "  " * step.depth, step.record
        label = " ".join(filter(None, (record.get(key) for key in ("stage", "study", "part"))))
        verdict = "; ".join(step.faults) or "verified"
        place = "/".join(step.file.parts[-3:]).removesuffix(f"/{RECORD}")
        yield f"{indent}{label or 'unknown'}: {place}: {verdict}"
        if record:
            yield f"{indent}  | {summary(record)}"


def summary(record: dict[str, Any]) -> str:
    """When, where and by which code."""
    git = record["git"]["code"]
    commit = f", commit {git['commit'][:10]}{' with edits' if git['dirty'] else ''}" if git else ""
    job = f", Slurm job {record['slurm_job']}" if record["slurm_job"] else ""
    ranks = f", {record['ranks']} ranks" if record["ranks"] > 1 else ""
    return (
        f"{record['started'][:19]} UTC on {record['host']}{job}{ranks}; "
        f"rvefactory {record['rvefactory']}{commit}"
    )
