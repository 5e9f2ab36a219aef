"""results/STUDY/: relative links to the stored results of the current config."""

import os
from collections.abc import Collection
from pathlib import Path

from rvefactory.errors import UserError
from rvefactory.store.files import RESULTS, RUNS, STORE, is_complete, read_json


def stored_links(place: Path) -> dict[Path, Path]:
    """The links at or under `place` that lead into the store, and where they lead."""
    found = [place, *place.rglob("*")]  # rglob does not follow links
    targets = {
        link: Path(os.path.normpath(link.parent / link.readlink()))
        for link in found
        if link.is_symlink()
    }
    return {link: target for link, target in targets.items() if target.is_relative_to(STORE)}


def shown() -> dict[Path, Path]:
    """Every link under results/ that leads into the store."""
    places = [place for place in RESULTS.glob("*") if place != STORE]
    return {link: target for place in places for link, target in stored_links(place).items()}


def abandoned(config: Path, names: Collection[str]) -> list[str]:
    """The studies that results/ still shows from this config, which now has only `names`."""
    others = {link.relative_to(RESULTS).parts[0] for link in shown()} - set(names)
    found = []
    for file in sorted(RUNS.glob("*/plan.json"), reverse=True):
        if not others:
            break
        run = read_json(file)
        linked = others & set(run["links"])
        others -= linked
        if Path(run["config"]).resolve() == config.resolve():
            found += sorted(linked)
    return found


def is_current(name: str, links: dict[str, Path]) -> bool:
    return stored_links(RESULTS / name) == {RESULTS / link: to for link, to in links.items()}


def stage_folder(target: Path) -> Path:
    return STORE.joinpath(*target.relative_to(STORE).parts[:2])


def publish(name: str, links: dict[str, Path]) -> None:
    """Link what is finished, and unlink the rest: a result of other settings must not stay."""
    wanted = {RESULTS / link: to for link, to in links.items() if is_complete(stage_folder(to))}
    present = stored_links(RESULTS / name)
    for link, target in present.items():
        if wanted.get(link) != target:
            remove_link(link)
    for link, target in wanted.items():
        if present.get(link) == target:
            continue
        if os.path.lexists(link):
            raise UserError(
                f"{link} is not a link into {STORE}, so it stays. Move it, and run again"
            )
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent))


def remove_link(link: Path) -> None:
    """With the folders that this leaves empty."""
    link.unlink()
    for folder in link.relative_to(RESULTS).parents[:-1]:
        if not any((RESULTS / folder).iterdir()):
            (RESULTS / folder).rmdir()
