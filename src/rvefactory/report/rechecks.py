"""The report on a study's recheck: how far its samples are from a second solver's."""

from typing import Any

import numpy as np
import pandas as pd

from rvefactory.report.sections import Plot, Section, Table, Variant, frame_of
from rvefactory.store.datasets import PathSet
from rvefactory.store.rechecks import Recheck

DISAGREEMENTS_SHOWN = 50
OF_PATHS = (
    "A path's difference is the largest of any row and component, over its peak: of stress or of "
    "strain, whichever differs more."
)
OF_IMAGES = (
    "The difference is that of the stiffness matrix, in the Frobenius norm. An image that carries "
    "no load counts against the solid."
)


def _each(variants: list[Variant]) -> list[tuple[dict[str, Any], Recheck]]:
    return [
        ({"Variant": variant.name, "Split": split}, recheck)
        for variant in variants
        for split, recheck in variant.rechecks.items()
    ]


def _place(where: dict[str, Any]) -> str:
    return " ".join(filter(None, where.values()))


def warnings(study: str, variants: list[Variant]) -> list[str]:
    """For the top of the page."""
    return [
        f"{study} {_place(where)}: {recheck.warning}."
        for where, recheck in _each(variants)
        if recheck.warning
    ]


def sections(variants: list[Variant]) -> list[Section]:
    if not (rechecks := _each(variants)):
        return []
    items: list[Plot | Table | str] = [
        f"The recheck of {_place(where)} was {recheck.note}."
        for where, recheck in rechecks
        if recheck.note
    ]
    if rows := [where | _summary(recheck) for where, recheck in rechecks if recheck.samples]:
        measure = OF_PATHS if isinstance(variants[0].splits["train"], PathSet) else OF_IMAGES
        items.append(Table(f"Samples that a second solver solved again. {measure}", frame_of(rows)))
    disagreeing = [
        where
        | {"Sample": each.name, "Difference (%)": 100 * each.difference, "Note": each.conflict}
        for where, recheck in rechecks
        for each in recheck.disagreeing
    ]
    if disagreeing:
        shown = disagreeing[:DISAGREEMENTS_SHOWN]
        caption = f"{len(shown)} of the {len(disagreeing)} samples on which the solvers disagree."
        items.append(Table(caption, frame_of(shown)))
    seconds = sorted({recheck.second for _, recheck in rechecks if recheck.samples})
    title = f"Recheck by {' and '.join(seconds)}" if seconds else "Recheck: skipped"
    if disagreeing:
        title += ": the solvers disagree"
    return [Section(title, items, folded=len(rechecks) > 16 and not disagreeing)]


def _summary(recheck: Recheck) -> dict[str, Any]:
    percent = 100 * pd.Series([each.difference for each in recheck.samples], dtype=np.float64)
    return {
        "Solver": recheck.solver,
        "Samples": len(recheck.samples),
        "Mean difference (%)": percent.mean(),
        "Worst (%)": percent.max(),
        "Allowed (%)": 100 * recheck.limit,
        "Disagreeing": len(recheck.disagreeing),
    }
