#!/usr/bin/env python3
"""Sweeps the Triton workloads of one split into FOLDER/SPLIT.ftd. The same command goes on where it stopped.

Processes compile side by side, and take turns to time.
"""

import argparse
import random
import tempfile
import threading
import traceback
from pathlib import Path

import torch
from triton_workers import run_jobs
from triton_workloads import SPLITS, is_held_out

from foretune.triton import _sweeps
from foretune.triton._launch import Launch
from foretune.triton._learning import DATABASE, Sweeper
from foretune.triton._switch import sweeping

# For training, more kernels are worth more than all configurations of one. A test sweeps them all.
TRAINING_CONFIGS = 24


def work(split: str, name: str, scratch: Path) -> None:
    def wants(launch: Launch) -> bool:
        module, labels = launch.source.module, list(launch.candidates)
        if is_held_out(module) != (split == "test"):
            most = 2  # it only has to run
        else:
            most = len(labels) if split == "test" or module == "triton_own_kernels" else TRAINING_CONFIGS
        launch.exclude(random.Random(launch.source.name).sample(labels, max(len(labels) - most, 0)))
        return True

    job = next(job for job in SPLITS[split]() if job.name == name)
    failures = 0
    with sweeping(Sweeper(scratch, wants)):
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
    parser.add_argument("split", choices=SPLITS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=540)
    parser.add_argument("--processes", type=int, default=15)
    parser.add_argument("--only", default="", help="jobs whose names contain this")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return work(options.split, options.job, options.folder)

    archive, packing = options.folder / f"{options.split}.ftd", threading.Lock()
    with tempfile.TemporaryDirectory() as scratch:
        db = Path(scratch, DATABASE)
        for sweep in _sweeps.read(archive) if archive.exists() else []:
            _sweeps.add(db, sweep)

        def pack() -> None:
            if db.exists() and packing.acquire(blocking=False):
                try:
                    _sweeps.pack(db, archive)
                finally:
                    packing.release()

        names = [job.name for job in SPLITS[options.split]() if options.only in job.name]
        commands: dict[str, list[object]] = {name: [options.split, scratch, "--job", name] for name in names}
        run_jobs(commands, options.folder, options.split, options.seconds, options.processes, after_each=pack)
        pack()
    sweeps = _sweeps.read(archive) if archive.exists() else []
    print(f"{len(sweeps)} sweeps of {len({each.kernel for each in sweeps})} kernels are in {archive}")


if __name__ == "__main__":
    main()
