"""Runs jobs in processes of their own, so that a crash costs one job and a time limit can end them all."""

import os
import queue
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "python"))


def run_jobs(
    commands: Mapping[str, list[object]],
    folder: Path,
    task: str,
    seconds: float,
    processes: int,
    empty_caches: bool = False,
    after_each: Callable[[], None] = lambda: None,
) -> None:
    """Starts this script again with each command's words. `folder` lists the jobs that are done, which are skipped."""
    deadline = time.monotonic() + seconds
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / f"{task}.log"
    log.touch()
    done = {line.removeprefix("done ") for line in log.read_text().splitlines()}
    cores = sorted(os.sched_getaffinity(0))
    # Each process may use a quarter of the cores, which bounds the number of compilers in memory.
    seats: queue.SimpleQueue[list[int]] = queue.SimpleQueue()
    for i in range(processes):
        seats.put(cores if processes == 1 or len(cores) < 8 else cores[i % 4 :: 4])

    def run(name: str) -> None:
        start = time.monotonic()
        if start >= deadline:
            return
        seat = seats.get()
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as output:
            caches = {"FLAGGEMS_CACHE_DIR": scratch} | ({"TRITON_CACHE_DIR": scratch} if empty_caches else {})
            words = ["timeout", "--signal=KILL", f"{deadline - start + 0.01:.2f}", "taskset", "-c"]
            words += [",".join(map(str, seat)), sys.executable, "-u", sys.argv[0], *map(str, commands[name])]
            environment = os.environ | caches | {"OMP_NUM_THREADS": "1"}
            status = subprocess.run(words, env=environment, stdout=output, stderr=output).returncode
            output.seek(0)
            ending = f"{'done' if status == 0 else 'unfinished'} {name}"
            with log.open("a") as out:
                out.write(f"{output.read()[-3000:]}\n{ending}\n")
        seats.put(seat)
        print(f"{ending} after {time.monotonic() - start:.0f} s", flush=True)
        after_each()

    with ThreadPoolExecutor(processes) as pool:
        list(pool.map(run, [name for name in commands if name not in done]))
