"""A study as an RO-Crate: its results, the chunks and files behind them, and an action a job."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rocrate.model.contextentity import ContextEntity
from rocrate.rocrate import ROCrate

from rvefactory.errors import InputError, UserError
from rvefactory.store.files import RECORD
from rvefactory.store.hashing import file_hash, input_files, input_hash
from rvefactory.store.lineage import Step, lineage, summary

FORMATS = {".h5": "application/x-hdf5", ".json": "application/json", ".csv": "text/csv"}


def export_crate(study: Path, target: Path) -> None:
    if target.exists():
        raise InputError(f"{target} exists. Name a new folder or .zip file")
    links = [link for link in sorted(study.rglob("*")) if link.is_symlink()]
    steps = {step.file: step for link in links for step in lineage(link)}
    if not steps:
        raise InputError(f"{study} holds no results. Name a folder such as results/STUDY")
    if faults := [fault for step in steps.values() for fault in step.faults]:
        raise UserError("the study's lineage does not verify:\n" + "\n".join(faults))

    crate = ROCrate()
    crate.metadata.extra_terms["sha256"] = "http://schema.org/sha256"
    crate.name = study.resolve().name
    crate.description = "A homogenisation study made with rvefactory, with every job behind it."
    shown = {link.resolve(): link.relative_to(study).as_posix() for link in links}
    files = {}
    for step in steps.values():
        for file in dict.fromkeys([*step.outputs, step.file]):
            files[file] = _add_file(crate, file, "/".join(file.parts[-3:]))
            if file in shown or file.parent in shown:
                files[file]["alternateName"] = (
                    shown.get(file) or f"{shown[file.parent]}/{file.name}"
                )
    actions = [_add_action(crate, step, steps, files) for step in steps.values()]
    crate.root_dataset["mentions"] = actions
    (crate.write_zip if target.suffix == ".zip" else crate.write)(target)


def _add_file(crate: ROCrate, file: Path, place: str) -> Any:
    properties = {
        "name": file.name,
        "sha256": file_hash(file),
        "contentSize": str(file.stat().st_size),
        "encodingFormat": FORMATS.get(file.suffix, "application/octet-stream"),
    }
    return crate.add_file(file, place, properties=properties)


def _add_input(crate: ROCrate, path: Path, place: str) -> list[Any]:
    """A stack of pictures, or a file with its detached data, keeps its names in a folder."""
    if (files := input_files(path)) == [path]:
        return [_add_file(crate, path, f"{place}{path.suffix}")]
    folder = os.path.commonpath([file.parent.resolve() for file in files])
    names = [file.parent.resolve().relative_to(folder) / file.name for file in files]
    return [
        _add_file(crate, file, f"{place}/{name}") for file, name in zip(files, names, strict=True)
    ]


def _add_action(crate: ROCrate, step: Step, steps: dict[Path, Step], files: dict[Path, Any]) -> Any:
    record = step.record
    version = record["rvefactory"]
    software = {"@type": "SoftwareApplication", "name": "rvefactory", "version": version}
    used = [files[file] for source in step.inputs for file in steps[source].outputs]
    named = dict(_named_files(record["settings"], record["identity"]["settings"]))
    for file, hash in (named | record.get("files", {})).items():
        if Path(file).exists() and input_hash(Path(file)) == hash:
            used += _add_input(crate, Path(file), f"inputs/{hash[:16]}")
    name = step.file.parent.name if step.file.name == RECORD else "-".join(step.file.parts[-2:])
    action = {
        "@type": "CreateAction",
        "name": " ".join(filter(None, (record["stage"], record["study"], record["part"]))),
        "description": f"{summary(record)}. Settings: {json.dumps(record['settings'])}",
        "startTime": record["started"],
        "endTime": record["finished"],
        "instrument": crate.add(ContextEntity(crate, f"#rvefactory-{version}", software)),
        "object": used,
        "result": [files[file] for file in step.outputs],
    }
    return crate.add(ContextEntity(crate, f"#{record['stage']}-{name}", action))


def _named_files(settings: Any, hashed: Any) -> Iterator[tuple[str, str]]:
    """Those that the settings name, with the hashes that they had."""
    if isinstance(hashed, dict):
        for key in hashed.keys() & settings.keys():
            yield from _named_files(settings[key], hashed[key])
    elif isinstance(hashed, list):
        for pair in zip(settings, hashed, strict=True):
            yield from _named_files(*pair)
    elif isinstance(hashed, str) and hashed.startswith("sha256:"):
        yield settings, hashed.removeprefix("sha256:")
