#!/usr/bin/env python3
"""Measures `enable()` on a GPU, on the held-out workloads. Results go into FOLDER, and the same command resumes.

first-step   a first forward and backward step with empty caches, with stock Triton and with foretune; then the host
             time of a repeated launch of each autotuned kernel; and whether the two give the same results
shares       what is launched with tries=3, against the stored test sweeps: at a size's first launch, and
             once it has been busy
"""

import argparse
import collections
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton
from running import print_row
from triton_prior import print_shares, share_of
from triton_workers import ROOT, run_jobs
from triton_workloads import Job, family_jobs, is_held_out, test_jobs

import foretune.triton
from foretune.triton import _sweeps
from foretune.triton._launch import Launch, label_of
from foretune.triton._models import size_digest
from foretune.triton._racing import LAUNCHES_PER_LOOK
from foretune.triton._source import Source

MODES = ("stock", "tries=3", "tries=1")
# Of each output and gradient, relative to its norm.
TOLERANCE = 0.005


def launches_in(step: Callable[[], Any]) -> list[tuple[Launch, Any]]:
    """Each launch of an autotuned kernel, with the configuration that it got."""
    seen: list[tuple[Launch, Any]] = []

    def spy(original: Callable[..., Any]) -> Callable[..., Any]:
        def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(tuner, *args, **kwargs)
            if len(tuner.configs) > 1:
                seen.append((Launch(tuner, Source(tuner), args, kwargs), tuner.best_config))
            return result

        return run

    base = triton.runtime.Autotuner
    owners = [base, *(each for each in base.__subclasses__() if each.__name__ == "LibTuner")]
    originals = [each.run for each in owners]
    for owner, original in zip(owners, originals, strict=True):
        owner.run = spy(original)
    try:
        step()
    finally:
        for owner, original in zip(owners, originals, strict=True):
            owner.run = original
    return seen


def host_us(launch: Launch) -> float:
    times = []
    for _ in range(8):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(40):
            launch.autotuner.run(*launch.args, **launch.kwargs)
        times.append((time.perf_counter() - start) / 40 * 1e6)
    return statistics.median(times)


def host_times(step: Callable[[], Any], tries: int) -> dict[str, float]:
    """In turns, with foretune and with Triton's own autotuner, whose cache is given the same configurations."""
    launches, times = launches_in(step), collections.defaultdict(list)
    for _ in range(3):
        times["host_us"].append(statistics.fmean(host_us(launch) for launch, _ in launches))
        foretune.triton.disable()
        for launch, config in launches:
            launch.autotuner.cache[launch.key] = config
        times["stock_host_us"].append(statistics.fmean(host_us(launch) for launch, _ in launches))
        foretune.triton.enable(tries=tries)
    return {name: statistics.median(each) for name, each in times.items()}


def first_step(job: Job, mode: str, scratch: Path) -> dict[str, Any]:
    step = job.step(0)
    __import__("fla.ops")
    torch.cuda.synchronize()
    start = time.perf_counter()
    if mode != "stock":
        foretune.triton.enable(tries=int(mode[-1]))
    results = step()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    torch.save(results, scratch / f"{job.name} {mode}.pt")
    print(foretune.triton.summary())
    errors = {}
    for other in MODES:
        if (file := scratch / f"{job.name} {other}.pt").exists() and other != mode and "stock" in (mode, other):
            pairs = zip(results, torch.load(file), strict=True)
            errors[other] = float(torch.stack([(a - b).float().norm() / b.float().norm() for a, b in pairs]).max())
    return {"seconds": seconds, "errors": errors} | ({} if mode == "stock" else host_times(step, int(mode[-1])))


def choices(job: Job, mode: str) -> dict[str, Any]:
    is_family = not job.name.startswith("gems")  # FlagGems asks its autotuners once for each size
    __import__("fla.ops" if is_family else "flag_gems")
    foretune.triton.enable(tries=int(mode[-1]))
    chosen: dict[str, dict[str, str]] = {"first launch": {}, "once busy": {}}
    for number in range(job.sizes):
        step = job.step(number)
        for when in chosen:
            for launch, config in launches_in(step):
                chosen[when][f"{launch.source.identity} {size_digest(launch.described)}"] = label_of(config)
            for _ in range(3 if when == "first launch" and is_family else 0):
                for _ in range(LAUNCHES_PER_LOOK):
                    step()
                time.sleep(0.7)
    chosen["once busy"] = chosen["first launch"] | chosen["once busy"]
    return chosen


def report_first_steps(rows: list[dict[str, Any]]) -> None:
    print_row(["Operator", "With", "First step, s", "Sooner", "Host µs, and stock's", "Error"], is_header=True)
    for row in sorted(rows, key=lambda row: row["job"]):
        stock = next((each for each in rows if (each["job"], each["mode"]) == (row["job"], "stock")), None)
        sooner = f"{stock['seconds'] / row['seconds']:.1f}×" if stock else ""
        error = row["errors"].get("stock", stock["errors"].get(row["mode"]) if stock else None)
        verdict = "" if error is None else f"{error:.1e}{'' if error <= TOLERANCE else ', TOO LARGE'}"
        host = f"{row['host_us']:.1f}, {row['stock_host_us']:.1f}" if "host_us" in row else ""
        print_row([row["job"], row["mode"], f"{row['seconds']:.1f}", sooner, host, verdict])


def report_shares(rows: list[dict[str, Any]], archive: Path) -> None:
    held_out = (each for each in _sweeps.read(archive) if is_held_out(each.call["module"]) and len(each.shares()) > 1)
    sweeps = {f"{each.kernel} {size_digest(each.call)}": each for each in held_out}
    shares = collections.defaultdict(list)
    for row in rows:
        for when in ("first launch", "once busy"):
            for call, label in row[when].items():
                if sweep := sweeps.get(call):
                    name = f"{sweep.call['module'].partition('.')[0]}, {row['mode']}, {when}"
                    shares[name].append(share_of(sweep, [label]))
    print_shares("Launched", dict(sorted(shares.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=("first-step", "shares"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=540)
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--sweeps", type=Path, default=ROOT / "datasets/shipped/triton/test.ftd")
    parser.add_argument("--only", default="", help="jobs whose names contain this")
    parser.add_argument("--job", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    file, is_first_step = options.folder / f"{options.task}.jsonl", options.task == "first-step"
    if options.job:
        name, mode, scratch = options.job
        job = next(job for job in test_jobs() if job.name == name)
        result = first_step(job, mode, Path(scratch)) if is_first_step else choices(job, mode)
        with file.open("a") as out:
            out.write(json.dumps({"job": name, "mode": mode} | result) + "\n")
        return

    with tempfile.TemporaryDirectory() as scratch:
        commands: dict[str, list[object]] = {
            f"{job.name} {mode}": [options.task, options.folder, "--job", job.name, mode, scratch]
            for mode in (MODES if is_first_step else ["tries=3"])
            for job in (family_jobs() if is_first_step else test_jobs())
            if options.only in job.name
        }
        run_jobs(commands, options.folder, options.task, options.seconds, options.processes, is_first_step)
    rows = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    if is_first_step:
        report_first_steps(rows)
    else:
        report_shares(rows, options.sweeps)


if __name__ == "__main__":
    main()
