"""Moves each built-in kernel's model between the H100 and the H200, by replaying a twentieth of the measurements.

Usage: close_gpus.py [KERNEL...]
"""

import csv
import sys
from pathlib import Path

from running import ROOT, WORK, Table, built_in_tables, foretune, print_row


def own_model(table: Table) -> Path:
    """A shipped model would not do, since it has learnt both cards' measurements."""
    model = WORK / f"{table.name}.{table.device}.alone.ftm"
    if not model.exists():
        foretune("train", *table.source(), "--out", model)
    return model


def shares_on(table: Table, earlier: Table) -> list[float]:
    """With no new measurement, with a twentieth of those that the table's own model learnt from, and with all."""
    model = WORK / f"{table.name}.{table.device}.retuned.ftm"
    if not model.exists():
        with table.exported().open() as file:
            budget = sum(row["test"] == "0" for row in csv.DictReader(file)) // 20
        replay = ("--replay", ROOT / f"datasets/shipped/{table.kernel}/measurements.ftd", "--measurements", budget)
        files = ("--from", own_model(earlier), "--db", model.with_suffix(".db"), "--out", model)
        foretune("tune", *table.source(), *files, *replay)
    scores = (
        foretune("compare", *table.source(), "--only", "test", "--model", each)
        for each in (own_model(earlier), model, own_model(table))
    )
    return [each["model"]["geomean"] for each in scores]


def main(*wanted: str) -> None:
    columns = [name for gpu in ("H100", "H200") for name in (f"On an {gpu}: before", "After", "Own model")]
    print_row(["Kernel", *columns], is_header=True)
    for h100, h200 in zip(built_in_tables("h100"), built_in_tables("h200"), strict=True):
        if wanted and h100.name not in wanted:
            continue
        shares = shares_on(h100, h200) + shares_on(h200, h100)
        print_row([f"`{h100.name}`", *(f"{share:.3f}" for share in shares)])


if __name__ == "__main__":
    main(*sys.argv[1:])
