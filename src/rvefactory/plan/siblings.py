"""Studies that read the results of other studies."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

from rvefactory.config.siblings import SiblingData, place_in
from rvefactory.config.sweep import Variant
from rvefactory.errors import InputError
from rvefactory.settings import choices
from rvefactory.store.files import RESULTS
from rvefactory.store.hashing import named_files


def sources_first(variants: list[Variant]) -> list[Variant]:
    """Each variant after the one whose data set it reads, and otherwise in the config's order."""
    by_label = {variant.label: variant for variant in variants}
    sources = {}
    for label, variant in by_label.items():
        if isinstance(data := variant.settings.data, SiblingData):
            if data.study not in by_label:
                raise InputError(
                    f"studies.{label}.data: this config makes no data set '{data.study}'. "
                    + choices(data.study, [other for other in by_label if other != label])
                )
            sources[label] = [data.study]
    try:
        chained = [label for label in TopologicalSorter(sources).static_order() if label in sources]
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise InputError(f"data: these studies read each other in a circle: {circle}") from None
    return [
        by_label[label] for label in (*(each for each in by_label if each not in sources), *chained)
    ]


def refuse_moving_inputs(variant: Variant, replaced: Collection[str]) -> None:
    """`replaced` names the studies whose links under results/ this run replaces or removes."""
    for file in named_files(variant.settings.model_dump()):
        if (place := place_in(RESULTS, file)) and place.parts[:1] and place.parts[0] in replaced:
            raise InputError(
                f"{RESULTS / place} is an input, but this run replaces or removes it. Name a copy "
                "(cp -L), or give `data` the data set of a study that the config has"
            )
