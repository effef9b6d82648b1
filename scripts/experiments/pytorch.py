"""Times whole networks with and without foretune, against stock PyTorch with `cudnn.benchmark`, channels last.

Jobs prepare side by side, and then take turns on the machine. The folder gets each one's rows and log as they come, and
the same command goes on with those that have not finished.
"""

import argparse
import collections
import contextlib
import itertools
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import taking_turns
from running import ROOT, print_row

NETWORKS = ["resnet50", "convnext_tiny", "efficientnet_b0", "unet"]
FIRSTS = {"heuristic": 3, "no-kernel-cached": 3, "nothing-cached": 1, "benchmark": 1}
JOBS_AT_ONCE = 16


def phases(networks: list[str], batches: list[str], mode: str) -> list[list[str]]:
    """A job's name is a function of pytorch_jobs.py, and its arguments."""
    whole = map(".".join, itertools.product(["inference", "training"], [mode], networks, batches))
    firsts = [f"first.{side}.{run}" for side, runs in FIRSTS.items() for run in range(runs)]
    return [["host", *firsts], list(whole)]


def perform(job: str, out: Path) -> None:
    taking_turns.preparing()
    import pytorch_jobs

    from foretune.torch._extension import CONVOLUTION, OPERATORS

    # An extension keeps the place that it has once been looked for in.
    is_network = job.startswith(("inference", "training"))
    for waits in () if "nothing-cached" in job else (False, not is_network):
        for extension in (CONVOLUTION, OPERATORS):
            extension.is_built(waits)
    if job.startswith("first."):
        os.environ["FORETUNE_CACHE"] = tempfile.mkdtemp(dir=os.environ["TURNS_FOLDER"])
    function, *arguments = job.split(".")
    with (out / f"{job}.jsonl").open("w") as rows:
        for row in getattr(pytorch_jobs, function)(*arguments):
            print(json.dumps(row), file=rows, flush=True)
    (out / f"{job}.done").touch()


def run_together(jobs: list[str], out: Path, deadline: float) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as turns:
        env = os.environ | {"TURNS_FOLDER": turns, "TORCHINDUCTOR_COMPILE_THREADS": "1", "PYTHONUNBUFFERED": "1"}
        started = {
            job: subprocess.Popen(
                [sys.executable, __file__, out, "--job", job],
                stdout=(out / f"{job}.log").open("w"),
                stderr=subprocess.STDOUT,
                env=env,
                start_new_session=True,
            )
            for job in jobs
        }
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                for process in started.values():
                    process.wait(max(deadline - time.monotonic(), 0))
        finally:
            for job, process in started.items():
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    print(f"{job} ran out of time")
                elif process.returncode != 0:
                    print(f"{job} failed:", *(out / f"{job}.log").read_text().splitlines()[-3:], sep="\n  ")


def print_tables(out: Path) -> None:
    times: dict[tuple[str, str], tuple[list[float], list[float]]] = collections.defaultdict(lambda: ([], []))
    for file in sorted(out.glob("*.jsonl")):
        for measure, case, *seconds in map(json.loads, file.read_text().splitlines()):
            for side, taken in zip(times[measure, case], seconds, strict=True):
                side += [taken] if taken is not None else []
    speedups: dict[str, list[float]] = collections.defaultdict(list)
    print_row(["Measure", "Case", "Peer, ms", "foretune, ms", "Speed-up"], is_header=True)
    for (measure, case), sides in sorted(times.items()):
        if all(sides):
            peer, own = map(statistics.median, sides)
            speedups[measure].append(peer / own)
            print_row([measure, case, f"{1000 * peer:.4g}", f"{1000 * own:.4g}", f"{peer / own:.3f}"])
    print()
    print_row(["Measure", "Cases", "Geometric mean", "Worst"], is_header=True)
    for measure, each in speedups.items():
        print_row([measure, len(each), f"{statistics.geometric_mean(each):.3f}", f"{min(each):.3f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for results")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, help="unet, or names in torchvision or timm")
    parser.add_argument("--batches", nargs="+", default=["1", "32"])
    parser.add_argument("--only", default="", help="a pattern that jobs must match, such as 'host|first'")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile, which takes minutes")
    parser.add_argument("--seconds", type=float, default=560, help="the time limit")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sys.path.append(str(ROOT / "python"))
    if options.job:
        return perform(options.job, options.out)
    options.out.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + options.seconds
    for phase in phases(options.networks, options.batches, "eager" if options.eager else "compiled"):
        jobs = [job for job in phase if re.search(options.only, job) and not (options.out / f"{job}.done").exists()]
        for first in range(0, len(jobs), JOBS_AT_ONCE):
            if time.monotonic() < deadline:
                run_together(jobs[first : first + JOBS_AT_ONCE], options.out, deadline)
    print_tables(options.out)


if __name__ == "__main__":
    main()
