"""The experiment of Mahmood, Khan and Afzal (arXiv 2404.10162) on four of MIOpen's solvers.

Usage: paper.py DATA, where DATA holds miopen/gfx906_60.cd.pdb.txt.xz.
"""

import sys
from pathlib import Path
from typing import Any

from running import ROOT, Table, miopen_tables, print_row

BEAMS = (1, 10, 100)


def accuracies(score: Any) -> str:
    return f"{100 * score['parameter_accuracy']:.1f} / {100 * score['exact']:.1f}"


def main(data: str) -> None:
    tables = miopen_tables(Path(data))
    for table in tables[:]:
        if (limits := ROOT / f"examples/miopen/{table.name}.toml").exists():
            tables.insert(tables.index(table), Table(f"{table.name}, masked", str(limits), table.database))
    columns = [*(f"First of {beam}" for beam in BEAMS), *(f"Best of {beam}" for beam in BEAMS[1:])]
    print_row(["Solver", "Nearest", *columns], is_header=True)
    for table in tables:
        scores = [table.compare("--beam", beam, "--top", beam) for beam in BEAMS]
        cells = [scores[0]["nearest"], *(each["model"] for each in scores)]
        print_row([table.name, *map(accuracies, cells + [each["best_of_top"] for each in scores[1:]])])


if __name__ == "__main__":
    main(*sys.argv[1:])
