#!/usr/bin/env python3
"""Sweeps the Triton workloads into training.ftd, test.ftd and remeasured.ftd. The same command resumes.

Processes compile side by side, and take turns to time. Each test call is swept twice, which shows the noise.
"""

import argparse
import random
import tempfile
import threading
import traceback
from pathlib import Path

import torch
from triton_workers import run_jobs
from triton_workloads import is_held_out, test_jobs, training_jobs

from foretune.triton import _sweeps
from foretune.triton._launch import Launch
from foretune.triton._learning import Sweeper
from foretune.triton._switch import sweeping

ARCHIVES = ("training", "test", "remeasured")
# For training, more kernels are worth more than all configurations of one. A test sweeps them all.
TRAINING_CONFIGS = 24


def work(name: str, database: Path) -> None:
    is_test = database.name != "training"
    job = next(job for job in (test_jobs() if is_test else training_jobs()) if job.name == name)

    def wants(launch: Launch) -> bool:
        module, labels = launch.source.module, list(launch.candidates)
        if is_held_out(module) != is_test:
            most = 2  # it only has to run
        else:
            most = len(labels) if is_test or module == "triton_own_kernels" else TRAINING_CONFIGS
        launch.exclude(random.Random(launch.source.name).sample(labels, max(len(labels) - most, 0)))
        return True

    failures = 0
    with sweeping(Sweeper(database, wants)):
        for number in range(job.sizes):
            try:
                job.step(number)()
            except Exception:
                traceback.print_exc(limit=-3)
                failures += 1
            torch.cuda.empty_cache()
    if failures:
        raise SystemExit(f"{failures} of {job.sizes} sizes failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=540)
    parser.add_argument("--processes", type=int, default=15)
    parser.add_argument("--only", default="", help="jobs whose names contain this")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return work(options.job, options.folder)

    packing = threading.Lock()
    with tempfile.TemporaryDirectory() as scratch:
        archives = {Path(scratch, name): options.folder / f"{name}.ftd" for name in ARCHIVES}
        for database, archive in archives.items():
            for sweep in _sweeps.read(archive) if archive.exists() else []:
                _sweeps.add(database, sweep)

        def pack() -> None:
            if packing.acquire(blocking=False):
                try:
                    for database in filter(Path.exists, archives):
                        _sweeps.pack(database, archives[database])
                finally:
                    packing.release()

        jobs = [("test", job) for job in test_jobs()] + [("training", job) for job in training_jobs()]
        jobs.sort(key=lambda pair: not pair[1].is_long)
        jobs += [("remeasured", job) for job in test_jobs()]
        commands: dict[str, list[object]] = {
            f"{archive} {job.name}": [Path(scratch, archive), "--job", job.name]
            for archive, job in jobs
            if options.only in f"{archive} {job.name}"
        }
        run_jobs(commands, options.folder, "collect", options.seconds, options.processes, after_each=pack)
        pack()
    for archive in filter(Path.exists, archives.values()):
        sweeps = _sweeps.read(archive)
        print(f"{len(sweeps)} sweeps of {len({each.kernel for each in sweeps})} kernels are in {archive}")


if __name__ == "__main__":
    main()
