"""What the experiments share: running the command, the outside tables, and printing."""

import json
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FORETUNE_BUILD", ROOT / "build"))
# Databases and models stay here, so that an experiment that was stopped goes on. Delete it to start afresh.
WORK = ROOT / "build/experiments"
SOLVERS = ("ConvAsm1x1U", "ConvOclDirectFwd1x1", "ConvAsmBwdWrW1x1", "ConvAsmBwdWrW3x3")


def foretune(*words: object) -> Any:
    WORK.mkdir(parents=True, exist_ok=True)
    command = [str(word) for word in (BUILD / "foretune", *words, "--json")]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@dataclass
class Table:
    """A kernel's measurements. Without a database, they and the model are the shipped ones."""

    name: str
    kernel: str
    database: Path | None = None
    device: str = "h200"

    def source(self) -> list[object]:
        return [self.kernel, "--db", self.database] if self.database else [self.kernel, "--device", self.device]

    def model(self) -> Path:
        if self.database is None:
            return ROOT / f"kernels/{self.kernel}/{self.device}.ftm"
        model = WORK / f"{self.name}.ftm"
        if not model.exists():
            foretune("train", *self.source(), "--out", model)
        return model

    def exported(self) -> Path:
        file = WORK / f"{self.name}.csv"
        foretune("export", *self.source(), "--format", "csv", "--out", file)
        return file

    def compare(self, *options: object) -> Any:
        return foretune("compare", *self.source(), "--model", self.model(), *options)

    @cached_property
    def scores(self) -> Any:
        return self.compare()


def imported(name: str, file: Path, *options: object) -> Path:
    database = WORK / f"{name}.db"
    foretune("import", file, "--db", database, *options)
    return database


def built_in_tables(device: str = "h200") -> list[Table]:
    return [Table(each["name"], each["name"], device=device) for each in foretune("kernels")["kernels"]]


def miopen_tables(data: Path) -> list[Table]:
    database = imported("miopen", data / "miopen/gfx906_60.cd.pdb.txt.xz")
    return [Table(solver, solver, database) for solver in SOLVERS]


def ginkgo_tables(data: Path) -> list[Table]:
    options = "--problem rows,cols,nonzeros,row_mean,row_max,row_variance --parameters variant --time time_ns".split()
    return [
        Table(
            gpu, "spmv", imported(gpu, data / f"ginkgo/spmv_{gpu}.csv.xz", "--kernel=spmv", "--device", gpu, *options)
        )
        for gpu in ("RadeonVII", "P100")
    ]


def vllm_table(data: Path) -> Table:
    return Table("vLLM", "fused_moe", imported("vllm", data / "vllm/fused_moe.tar.xz"))


def print_row(cells: Iterable[object], is_header: bool = False) -> None:
    """In Markdown."""
    texts = [str(cell) for cell in cells]
    print("|", " | ".join(texts), "|", flush=True)
    if is_header:
        print("|---" * len(texts) + "|")
