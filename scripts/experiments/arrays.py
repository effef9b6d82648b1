"""A table as arrays, with the same problems held out as for its foretune model."""

from collections.abc import Callable
from typing import Any

import numpy
import pandas
from running import Table

COMMON_WINNERS = 400


class Arrays:
    def __init__(self, table: Table) -> None:
        rows = pandas.read_csv(table.exported(), float_precision="round_trip", low_memory=False)
        rows = rows[rows["outcome"].isin(("ok", "winner"))]
        names = list(rows.columns)
        fields = names[1 : names.index("device") + 1]
        parameters = names[names.index("device") + 1 : names.index("time_us")]

        # Each is a number for every row, and a frame with a line for every number.
        self.problem, self.problems = numbered(rows[fields])
        self.configuration, self.configurations = numbered(rows[parameters])
        self.is_timed = bool(rows["time_us"].notna().any())
        times = rows["time_us"].fillna(1)
        self.share = (times.groupby(self.problem).transform("min") / times).to_numpy()

        unseen = {(*case["problem"].values(), case["device"]) for case in table.scores["cases"]}
        self.is_held_out = numpy.array([line in unseen for line in self.problems.itertuples(index=False, name=None)])
        self.training_rows = numpy.flatnonzero(~self.is_held_out[self.problem])
        self.wins = numpy.bincount(self.configuration[self.training_rows], minlength=len(self.configurations))

    def quality(self, score: Callable[[int, Any], Any]) -> float:
        """The share of optimum, or else the exact match, of choosing by `score(problem, configurations)`."""
        common = numpy.argsort(-self.wins, kind="stable")[: min(COMMON_WINNERS, numpy.count_nonzero(self.wins))]
        results = []
        for problem in numpy.flatnonzero(self.is_held_out):
            own = self.problem == problem
            choices = self.configuration[own] if self.is_timed else common
            best = int(score(problem, choices).argmax())
            results.append(
                numpy.log(self.share[own][best]) if self.is_timed else common[best] == self.configuration[own][0]
            )
        return float(numpy.exp(numpy.mean(results)) if self.is_timed else numpy.mean(results))


def numbered(frame: Any) -> tuple[Any, Any]:
    numbers = frame.groupby(list(frame.columns), sort=False, dropna=False).ngroup().to_numpy()
    return numbers, frame.drop_duplicates().reset_index(drop=True)


def is_number(column: Any) -> bool:
    return bool(pandas.api.types.is_numeric_dtype(column))


def codes_of(column: Any) -> Any:
    """Numbers its distinct values from 0. A missing one is a value too."""
    return pandas.factorize(column, use_na_sentinel=False)[0]
