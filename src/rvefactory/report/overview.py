"""What the report says about every study: samples, failures, headline errors and provenance."""

from typing import Any

import numpy as np
import pandas as pd

from rvefactory.report.sections import Plot, Section, Table, Variant
from rvefactory.store.datasets import PathSet, Split
from rvefactory.store.lineage import summary

FAILURES_SHOWN = 100


def headlines(study: str, variants: list[Variant]) -> list[dict[str, Any]]:
    return [
        {
            "Study": f"{study} {variant.name}".strip(),
            "Model": name,
            "Type": model.settings["type"],
            "Measure on the test samples": model.metrics["headline"]["name"],
            "Error": model.metrics["headline"]["value"],
            "Baseline's error": model.metrics["headline"]["baseline"],
        }
        for variant in variants
        for name, model in variant.models.items()
    ]


def _failures(split: Split) -> list[str]:
    return [walk.failure for walk in split.walks] if isinstance(split, PathSet) else split.failures


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame if frame["Variant"].any() else frame.drop(columns="Variant")


def samples(variants: list[Variant]) -> Section:
    counts, failed = [], []
    for variant in variants:
        for name, split in variant.splits.items():
            where, causes = {"Variant": variant.name, "Split": name}, _failures(split)
            counts.append(
                where
                | {
                    "Samples": len(causes),
                    "Not converged": sum(map(bool, causes)),
                    "Solver core-seconds": split.seconds.sum(),
                    "Median for a sample": np.median(split.seconds),
                }
            )
            for row in np.flatnonzero(list(map(bool, causes))):
                failed.append(where | {"Sample": split.names[row], "Cause": causes[row]})
                if isinstance(split, PathSet):
                    walk = split.walks[row]
                    failed[-1] |= {
                        "Increments kept": len(walk.time),
                        "Least J": walk.volume_ratio_min,
                    }
    items: list[Plot | Table | str] = [Table("Samples in each split.", _frame(counts))]
    if failed:
        caption = f"Samples that stopped converging: {len(failed)}."
        if len(failed) > FAILURES_SHOWN:
            caption += f" These are the first {FAILURES_SHOWN}; dataset.h5 lists them all."
        items.append(Table(caption, _frame(failed[:FAILURES_SHOWN])))
    return Section("Samples", items, folded=len(counts) > 16 and not failed)


def provenance(variants: list[tuple[str, dict[str, dict[str, Any]]]]) -> Section:
    rows = [
        {"Variant": variant, "Result": name, "Key": record["key"], "Made": summary(record)}
        for variant, records in variants
        for name, record in records.items()
    ]
    note = "rvefactory trace FILE follows any of these back to its chunks, and verifies the hashes."
    return Section("Provenance", [Table(note, _frame(rows))], folded=True)
