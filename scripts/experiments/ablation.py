"""What each part of the model earns, beside other encoders and boosted trees. Needs PyTorch, pandas and LightGBM.

Usage: ablation.py DATA [TABLE...], where DATA holds the MIOpen, Ginkgo and vLLM tables.
"""

import sys
from pathlib import Path

from arrays import Arrays
from encoders import KINDS, quality_of_encoder
from running import Table, built_in_tables, ginkgo_tables, miopen_tables, print_row, vllm_table
from trees import quality_of_trees


def row_for(table: Table) -> list[str]:
    arrays = Arrays(table)
    others = [quality_of_trees(arrays), *(quality_of_encoder(arrays, kind) for kind in KINDS)]
    if not arrays.is_timed:
        decoder, *rest = (f"{100 * each:.1f}%" for each in (table.scores["model"]["exact"], *others))
        return [decoder, "", "", *rest]
    scores = (table.compare("--without=scorer"), table.compare("--without=decoder"), table.scores)
    return [f"{each:.3f}" for each in (*(part["model"]["geomean"] for part in scores), *others)]


def main(folder: str, *wanted: str) -> None:
    data = Path(folder)
    print_row(["Table", "Decoder", "Scorer", "Both", "Trees", *(kind.capitalize() for kind in KINDS)], is_header=True)
    for table in (*built_in_tables(), *ginkgo_tables(data), *miopen_tables(data), vllm_table(data)):
        if not wanted or table.name in wanted:
            print_row([table.name, *row_for(table)])


if __name__ == "__main__":
    main(*sys.argv[1:])
