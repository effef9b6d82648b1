"""How well each model knows its own share of optimum.

Usage: expected.py DATA, where DATA holds the Ginkgo tables.
"""

import sys
from pathlib import Path

from running import Table, built_in_tables, ginkgo_tables, print_row


def cells_of(table: Table) -> list[str]:
    expected = table.scores["expected"]
    shares = (f"{expected[key]:.3f}" for key in ("mean_expected_share", "mean_share"))
    return [", ".join(shares), f"{expected['loss_in_least_trusted_tenth']:.0%}"]


def main(data: str) -> None:
    print_row(["Table", *2 * ["GPU", "Expected, reached", "Loss in that tenth"]], is_header=True)
    for h200, h100 in zip(built_in_tables("h200"), built_in_tables("h100"), strict=True):
        print_row([f"`{h200.name}`", "H200", *cells_of(h200), "H100", *cells_of(h100)])
    print_row(["Ginkgo", *(cell for each in ginkgo_tables(Path(data)) for cell in (each.name, *cells_of(each)))])


if __name__ == "__main__":
    main(*sys.argv[1:])
