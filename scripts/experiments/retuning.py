"""Quality against measurements on a new GPU, by replaying each Ginkgo table from the other's model. Needs Matplotlib.

Usage: retuning.py DATA PICTURE, where DATA holds the Ginkgo tables.
"""

import csv
import random
import sys
from pathlib import Path

from matplotlib import pyplot
from running import WORK, Table, foretune, ginkgo_tables, print_row

PERCENTAGES = (2.5, 5, 10, 20)


class Replay:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.full = table.scores
        fields = list(self.full["cases"][0]["problem"])
        with table.exported().open() as file:
            rows = [tuple(float(row[name]) for name in fields) for row in csv.DictReader(file)]
        self.measurements = len(rows)
        held_out = {tuple(case["problem"].values()) for case in self.full["cases"]}
        others = sorted(set(rows) - held_out)
        random.Random(0).shuffle(others)
        self.held_out, self.others = (WORK / f"{table.name}.{part}.csv" for part in ("held_out", "others"))
        for path, problems in ((self.held_out, held_out), (self.others, others)):
            with path.open("w") as file:
                csv.writer(file).writerows([fields, *problems])

    def share_of(self, model: Path) -> float:
        scores = foretune("compare", *self.table.source(), "--model", model, "--problems", self.held_out)
        return float(scores["model"]["geomean"])

    def share_after(self, percentage: float, earlier: Table | None) -> float:
        """With no earlier model, the measurements are complete sweeps of random problems."""
        stem = f"{self.table.name}.{percentage}.{'retuned' if earlier else 'afresh'}"
        model = WORK / f"{stem}.ftm"
        if not model.exists():
            start = (
                ("--from", earlier.model())
                if earlier
                else ("--problems", self.others, "--holdout", 0, "--search", "exhaustive")
            )
            budget = ("--replay", self.table.database, "--measurements", round(percentage / 100 * self.measurements))
            foretune("tune", self.table.kernel, "--db", WORK / f"{stem}.db", "--out", model, *start, *budget)
        return self.share_of(model)


def main(data: str, picture: str) -> None:
    tables = ginkgo_tables(Path(data))
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    print_row(["GPU", "Start", "0%", *(f"{each}%" for each in PERCENTAGES), "100%"], is_header=True)
    for table, earlier, panel in zip(tables, tables[::-1], panels, strict=True):
        replay = Replay(table)
        retuned = [replay.share_of(earlier.model()), *(replay.share_after(each, earlier) for each in PERCENTAGES)]
        afresh = [replay.share_after(each, None) for each in PERCENTAGES]
        best = replay.full["model"]["geomean"]
        print_row([table.name, earlier.name, *(f"{each:.3f}" for each in (*retuned, best))])
        print_row([table.name, "Nothing", "", *(f"{each:.3f}" for each in (*afresh, best))])
        panel.plot((0, *PERCENTAGES), retuned, "o-", label=f"from the {earlier.name}'s model")
        panel.plot(PERCENTAGES, afresh, "s-", label="from nothing")
        panel.axhline(best, color="grey", linestyle="--", label="all measurements")
        panel.set(title=table.name, xlabel="measurements, %", ylabel="share of optimum")
        panel.legend(loc="lower right")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
