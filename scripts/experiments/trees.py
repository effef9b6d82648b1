"""Boosted trees from LightGBM, on a table's fields and parameters."""

from typing import Any

import lightgbm
import numpy
from arrays import Arrays, codes_of, is_number

SETTINGS = {"learning_rate": 0.05, "num_leaves": 127, "feature_fraction": 0.8, "verbosity": -1, "deterministic": True}
TREES = 500
RIVALS = 15


def matrix_of(frame: Any) -> Any:
    return numpy.column_stack([each if is_number(each) else codes_of(each) for _, each in frame.items()]).astype(float)


def quality_of_trees(table: Arrays) -> float:
    """With times they regress the share. With winners they tell a problem's own from those of other problems."""
    problems, configurations = matrix_of(table.problems), matrix_of(table.configurations)
    problem, configuration, label = (
        each[table.training_rows] for each in (table.problem, table.configuration, table.share)
    )
    if not table.is_timed:
        rivals = numpy.random.default_rng(0).choice(configuration, RIVALS * len(label))
        problem, configuration = numpy.tile(problem, RIVALS + 1), numpy.append(configuration, rivals)
        label = numpy.append(label, numpy.zeros(len(rivals)))
    rows = lightgbm.Dataset(numpy.hstack([problems[problem], configurations[configuration]]), label)
    trees = lightgbm.train(SETTINGS | {"objective": "l2" if table.is_timed else "binary"}, rows, TREES)

    def score(own: int, choices: Any) -> Any:
        inputs = numpy.hstack([numpy.tile(problems[own], (len(choices), 1)), configurations[choices]])
        return trees.predict(inputs, raw_score=True) + (0 if table.is_timed else numpy.log(table.wins[choices]))

    return table.quality(score)
