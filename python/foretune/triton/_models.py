"""The prior and the kernels' own models, which the C++ predictor runs."""

import array
import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from foretune._call import HOST_ARRAY, TYPE_NUMBERS, Array, Native, call
from foretune._native import InputError
from foretune.triton import _features
from foretune.triton._arguments import rounded_up

PRIOR = "prior.ftr"
SHIPPED_PRIOR = Path(__file__).with_name(PRIOR)


def model_name(identity: str, device: Mapping[str, Any]) -> str:
    return f"{identity}.sm{device['architecture']}.ftr"


def size_digest(described: Mapping[str, Any]) -> str:
    """The same for the launches that a model cannot tell apart."""
    sizes = {name: rounded_up(size) for name, size in described["sizes"].items()}
    tensors = {name: [each[0], rounded_up(math.prod(each[1:]))] for name, each in described["tensors"].items()}
    return hashlib.sha256(json.dumps([described["constants"], sizes, tensors], sort_keys=True).encode()).hexdigest()[
        :16
    ]


class Ranker:
    def __init__(self, file: Path) -> None:
        loaded = call("load_ranker", {"file": file})
        self._native = Native(loaded["number"])
        self._features: list[str] = loaded["features"]
        self.notes: dict[str, Any] = loaded["notes"]
        if self.notes.get("features") != _features.VERSION:
            raise InputError(f"{file} comes from another version of foretune; run `learning` on its folder again")

    def scores(self, rows: Sequence[_features.Features]) -> list[float]:
        """For each row, the logarithm of its expected share of optimum, up to a constant."""
        numbers = array.array("f", [row.get(name, 0) for row in rows for name in self._features])
        packed = Array(HOST_ARRAY, TYPE_NUMBERS["float32"], *numbers.buffer_info())
        scores = call("score", {"ranker": self._native.number, "rows": packed})
        weight = self.notes["estimate_weight"]
        return [
            -math.inf if score is None else (1 - weight) * score - weight * math.log(2) * row[_features.ESTIMATE]
            for score, row in zip(scores, rows, strict=True)
        ]


class Prior(Ranker):
    def opinions(
        self, described: Mapping[str, Any], facts: Mapping[str, Mapping[str, Any]], device: Mapping[str, Any]
    ) -> dict[str, float]:
        """The score of each label of `facts`."""
        rows = _features.for_prior(described, list(facts.values()), device)
        return dict(zip(facts, self.scores(rows), strict=True))


def prior_among(folders: Iterable[Path]) -> Prior:
    """A folder of models may have a prior of its own."""
    return Prior(next((folder / PRIOR for folder in folders if (folder / PRIOR).exists()), SHIPPED_PRIOR))


def variant_of(described: Mapping[str, Any]) -> dict[str, Any]:
    return dict(described["constants"]) | {name: tensor[0] for name, tensor in described["tensors"].items()}


def distance(one: Mapping[str, Any], other: Mapping[str, Any]) -> float:
    pairs = [(one.get(name, ""), other.get(name, "")) for name in sorted(one.keys() | other.keys())]
    return sum(
        float(a != b) if isinstance(a, str) or isinstance(b, str) else abs(_features.log(a) - _features.log(b))
        for a, b in pairs
    )


class Model(Ranker):
    """One kernel's. For each variant that was measured, it lists the few configurations that cover all sizes."""

    def shortlist(self, described: Mapping[str, Any]) -> list[str]:
        """That of the nearest variant. It is empty for a type that was never measured."""
        variants = self.notes["variants"]
        for name, (dtype, *_) in described["tensors"].items():
            if all(each["variant"].get(name) != dtype for each in variants):
                return []
        variant = variant_of(described)
        return list(min(variants, key=lambda each: distance(each["variant"], variant))["shortlist"])

    def ranked(
        self, described: Mapping[str, Any], facts: Mapping[str, Mapping[str, Any]], device: Mapping[str, Any]
    ) -> list[str]:
        """The labels of `facts`, best first. What won on a measured size comes before any prediction."""
        rows = [_features.for_model(described, label, each, device) for label, each in facts.items()]
        scores = dict(zip(facts, self.scores(rows), strict=True))
        winner = self.notes["winners"].get(size_digest(described))
        return sorted(facts, key=lambda label: (label != winner, -scores[label]))
