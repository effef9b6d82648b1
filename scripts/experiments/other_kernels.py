"""Tunes three files of other authors, a space of over a million configurations and a T1 file on a GPU, each from an
empty cache. Fetch the files first, as examples/third_party/README.md says.

Usage: other_kernels.py FOLDER [--seconds LIMIT] [--scale FACTOR] [CASE...]. A case that FOLDER has is not run again.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from running import BUILD, ROOT, print_row

THIRD_PARTY = ROOT / "examples/third_party"
# Each with its budget in seconds.
CASES = {
    "matmul": (ROOT / "examples/matmul/matmul.toml", 120),
    "convolution": (THIRD_PARTY / "convolution.toml", 30),
    "rmsnorm": (THIRD_PARTY / "rmsnorm.toml", 20),
    "sgemm": (THIRD_PARTY / "sgemm.toml", 60),
    "t1": (THIRD_PARTY / "packages/kernel_tuner-1.5.0/test/test_T1_input.json", 20),
}


def tuned(name: str, budget: float, folder: Path, limit: float) -> dict[str, Any]:
    """The model is then raced against the spec's default on problems that it never saw, or else on those it has."""
    database = folder / f"{name}.db"
    database.unlink(missing_ok=True)
    files = ("--db", database, "--out", folder / f"{name}.ftm")
    command = [str(word) for word in (BUILD / "foretune", "tune", CASES[name][0], "--budget", budget, *files)]
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, (folder / f"{name}.log").open("w") as log:
        empty = os.environ | {"FORETUNE_CACHE": f"{scratch}/cache", "FORETUNE_MODELS": f"{scratch}/models"}
        output = subprocess.run(
            [*command, "--install", "--json"], stdout=subprocess.PIPE, stderr=log, env=empty, timeout=limit, check=True
        ).stdout
    result: dict[str, Any] = json.loads(output) | {"budget": budget, "seconds": time.monotonic() - start}
    with closing(sqlite3.connect(database)) as measurements:
        (result["configurations"],) = measurements.execute("SELECT count(DISTINCT parameters) FROM results").fetchone()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seconds", type=float, default=540)
    parser.add_argument("--scale", type=float, default=1, help="of every budget")
    options = parser.parse_intermixed_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    end = time.monotonic() + options.seconds
    titles = [
        "Kernel",
        "Budget",
        "Measuring",
        "Whole command",
        "Search",
        "Configurations",
        "Outcomes",
        "Over the default",
    ]
    print_row(titles, is_header=True)
    for name in options.cases:
        kept, budget = options.folder / f"{name}.json", CASES[name][1] * options.scale
        try:
            if not kept.exists() and time.monotonic() + budget < end:
                kept.write_text(json.dumps(tuned(name, budget, options.folder, end - time.monotonic())))
            result = json.loads(kept.read_text())
        except (subprocess.SubprocessError, FileNotFoundError) as error:
            print_row([name, "no time was left" if isinstance(error, FileNotFoundError) else f"failed; see {name}.log"])
            continue
        collected, race = result["collected"], result["install"]
        times = (f"{seconds:.0f} s" for seconds in (result["budget"], collected["seconds"], result["seconds"]))
        speedup = f"{race['speedup']:.2f}× on {race['problems']} problems"
        print_row([name, *times, collected["search"], result["configurations"], collected["outcomes"], speedup])


if __name__ == "__main__":
    main()
