"""The one way to choose on validation. `compare`, `fit`, `Blend` and searches all come here."""

import math
from collections.abc import Iterable, Mapping
from typing import TypeVar

Name = TypeVar("Name", bound=str | tuple[str, ...])


def mean_loss(losses: Iterable[float]) -> float:
    """Infinite if any is missing. Rounded as results.csv is, so that a run and a later `compare` agree."""
    rounded = [float(f"{loss:.9g}") for loss in losses]
    if not rounded or not all(map(math.isfinite, rounded)):
        return math.inf
    return math.fsum(rounded) / len(rounded)


def choose(candidates: Mapping[Name, Mapping[int, float]]) -> Name | None:
    """Of candidates with a validation loss per repeat (a seed, or a fold), the one with the least mean.

    A candidate that lost a repeat is out. The others are compared on the repeats that all of them have, so that
    none wins by a lucky seed of its own. Ties go by name, so the order within a spec has no say.
    """
    usable = {name: losses for name, losses in candidates.items() if mean_loss(losses.values()) < math.inf}
    if not usable:
        return None
    shared = set.intersection(*map(set, usable.values()))

    def standing(name: Name) -> tuple[float, Name]:
        losses = usable[name]
        return mean_loss(losses[repeat] for repeat in shared or losses), name

    return min(usable, key=standing)
