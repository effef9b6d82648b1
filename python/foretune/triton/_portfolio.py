"""Orders candidates so that the first few are likely to hold the fastest.

The prior errs alike for similar configurations, so its three best are often one guess made three times.
"""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from foretune.triton._tiles import Work

# The deviation of the prior's error, and the distance over which its errors become independent.
DEVIATION = 0.07
REACH = 4.0
_NORMAL = statistics.NormalDist()


def best_first(scores: Mapping[str, float]) -> list[str]:
    """Equal ones keep their order."""
    return sorted(scores, key=lambda label: -scores[label])


def _place_of(facts: Mapping[str, Any]) -> dict[str, float]:
    """A doubling of a tile's side is a step of 1. Stages matter only to a loop with a product."""
    place = {name: math.log2(1 + abs(value)) for name, value in facts["options"].items()}
    place["num_warps"] = 1.5 * math.log2(facts["options"].get("num_warps", 4))
    place["num_stages"] = facts["options"].get("num_stages", 3) / 2 if Work(*facts["work"]).staged_bytes else 0
    return place


def _gain(lead: float, one: Mapping[str, float], other: Mapping[str, float]) -> float:
    """The expected improvement of one over the other."""
    distance = sum(abs(one.get(name, 0) - other.get(name, 0)) for name in sorted(one.keys() | other.keys()))
    deviation = DEVIATION * math.sqrt(2 - 2 * math.exp(-distance / REACH)) + 1e-3
    return lead * _NORMAL.cdf(lead / deviation) + deviation * _NORMAL.pdf(lead / deviation)


def spread(
    opinions: Mapping[str, float], facts: Mapping[str, Mapping[str, Any]], taken: Iterable[str] = ()
) -> Iterator[tuple[str, float]]:
    """Each label that is not taken, with its expected gain beside those before it, in the order of those gains."""
    places = {label: _place_of(facts[label]) for label in opinions}
    gains = dict.fromkeys(best_first(opinions), math.inf)

    def take(label: str) -> None:
        del gains[label]
        for other in gains:
            gains[other] = min(gains[other], _gain(opinions[other] - opinions[label], places[other], places[label]))

    for label in taken:
        take(label)
    while gains:
        best = max(gains, key=gains.__getitem__)
        yield best, gains[best]
        take(best)
