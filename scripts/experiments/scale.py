"""Time and memory of importing, merging, training and predicting, at the size of conv2d's shipped table and at ten
times that. The larger table holds each problem ten times, told apart by one more field.

Both sizes are past the cap on training steps, so both train for 500, which leaves the work that grows with the data.
"""

import csv
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from running import BUILD, Table, print_row


def cost_of(*words: object) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in (BUILD / "foretune", *words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"foretune {words[0]} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:,.0f} MB"


def write_inputs(shipped: Path, copies: int, tables: Path, problems: Path) -> tuple[int, str, str]:
    """Returns the number of rows, and the names of the fields and of the parameters."""
    with shipped.open() as source:
        reader = csv.reader(source)
        names = next(reader)
        device, time_us = names.index("device"), names.index("time_us")
        rows = [(",".join(row[1:device]), ",".join(row[device + 1 : time_us + 1])) for row in reader]
    fields, parameters = ",".join(["copy", *names[1:device]]), ",".join(names[device + 1 : time_us])
    tables.mkdir()
    for copy in range(copies):
        lines = (f"{copy},{problem},{measurement}\n" for problem, measurement in rows)
        (tables / f"{copy}.csv").write_text(f"{fields},{parameters},time_us\n{''.join(lines)}")
    distinct = dict.fromkeys(problem for problem, _ in rows)
    unseen = (f"{copies + copy},{problem}\n" for copy in range(copies) for problem in distinct)
    problems.write_text(f"{fields}\n{''.join(unseen)}")
    return len(rows) * copies, fields, parameters


def measure(shipped: Path, copies: int, folder: Path) -> list[str]:
    tables, problems, database, model = (folder / name for name in ("tables", "p.csv", "t.db", "t.ftm"))
    # A child's peak memory is at least its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as helper:
        count, fields, parameters = helper.submit(write_inputs, shipped, copies, tables, problems).result()
    columns = ("--problem", fields, "--parameters", parameters, "--time", "time_us")
    return [
        f"{count:,}",
        cost_of("import", tables, "--db", database, "--kernel", "scaled", "--device", "h200", *columns),
        cost_of("merge", database, "--db", folder / "merged.db"),
        cost_of("train", "scaled", "--db", database, "--out", model, "--set", "steps=500"),
        cost_of("predict", "scaled", "--model", model, "--problems", problems),
    ]


def main() -> None:
    print_row(["Measurements", "Import", "Merge", "Train", "Predict a new problem for each measured one"], True)
    with tempfile.TemporaryDirectory() as folder:
        shipped = Table("conv2d", "conv2d").exported()
        for copies in (1, 10):
            print_row(measure(shipped, copies, Path(tempfile.mkdtemp(dir=folder))))


if __name__ == "__main__":
    main()
