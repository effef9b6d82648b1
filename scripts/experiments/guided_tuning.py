"""A model from a twentieth of a built-in kernel's measurements and no earlier model, by each kind of search.

Usage: guided_tuning.py KERNEL [DEVICE [SEARCH...]]
"""

import csv
import sys

from running import ROOT, WORK, Table, foretune, print_row


def main(kernel: str, device: str = "h200", *searches: str) -> None:
    table = Table(kernel, kernel, device=device)
    with table.exported().open() as file:
        budget = sum(row["test"] == "0" for row in csv.DictReader(file)) // 20
    recording = ("--replay", ROOT / f"datasets/shipped/{kernel}/measurements.ftd", "--device", device)
    print_row(["Search", "Measurements", "Share", "5th percentile"], is_header=True)
    for search in searches or ("guided", "exhaustive"):
        model = WORK / f"{kernel}.{device}.{search}.ftm"
        if not model.exists():
            model.with_suffix(".db").unlink(missing_ok=True)
            # With --samples, the test problems are left out.
            limits = ("--search", search, "--measurements", budget, "--samples", 1_000_000, "--holdout", 0)
            foretune("tune", kernel, *recording, *limits, "--db", model.with_suffix(".db"), "--out", model)
        score = foretune("compare", *table.source(), "--model", model, "--only", "test")["model"]
        print_row([search, budget, f"{score['geomean']:.3f}", f"{score['p5']:.3f}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
