"""A new study folder."""

import json
import shutil
from pathlib import Path

from rvefactory.config.study import Config
from rvefactory.errors import InputError
from rvefactory.store.hashing import PACKAGE

FILES = {
    "Snakefile": "Snakefile",
    "workflow/rules": "workflow/rules",
    "profiles": "profiles",
    "slurm": "slurm",
    "envs/run": "envs/run",
    "envs/create.py": "envs/create.py",
    "envs/cpu.yaml": "envs/cpu.yaml",
    "envs/cuda.yaml": "envs/cuda.yaml",
    "config/config.yaml": "config/starter.yaml",
}
"""Each with its place in the repository. A wheel holds them under rvefactory/template/."""


def create_folder(folder: Path) -> None:
    template = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}. Nothing was written")
    for name, source in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (template / source).is_dir() else shutil.copy)(
            template / source, folder / name
        )
    (folder / "envs/run").chmod(0o755)
    schema = json.dumps(Config.model_json_schema(), indent=1)
    (folder / "config/schema.json").write_text(schema + "\n")
