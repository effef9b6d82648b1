"""Makes the built-in kernels' shipped measurements and models.

`collect` adds to them on the GPU that is present, and the same command resumes. Give each device a seed of its own.
`ship` writes the archives, with only the complete sweeps of each kernel's newest revision. It trains one model on all
cards, so that each gains from the others' problems, and from that one on all stand-ins. Each device gets its part.
"""

import argparse
import contextlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from running import ROOT, WORK, foretune

# The training problems, and the processes that take turns at the GPU. A sweep of block_sparse needs a turn for each
# layout of its weights, so it gets little time beside other kernels.
PLANS = {
    "block_sparse": (1000, 16),
    "causal_conv1d": (450, 2),
    "conv1d": (450, 2),
    "conv2d": (4200, 11),
    "csr_spmm": (3000, 4),
    "few_hot": (2200, 3),
    "softmax_topn": (450, 2),
    "sparse24_conv2d": (450, 3),
    "sparse24_gemm": (600, 3),
    "sparse_conv3d": (800, 4),
    "sparse_conv3d_weights": (450, 2),
    "sparse_dnn": (700, 3),
}
# Other lists are only for `bench`.
SWEPT_LISTS = ("test", "networks", "networks_backward", "llama", "transposed", "bf16")

KEEP_NEWEST_REVISION = """
CREATE TEMP TABLE newest AS SELECT revision_id FROM series ORDER BY used_at DESC, id DESC LIMIT 1;
DELETE FROM series WHERE revision_id NOT IN newest;
DELETE FROM binaries WHERE revision_id NOT IN newest;
DELETE FROM resources WHERE revision_id NOT IN newest;
DELETE FROM revisions WHERE id NOT IN newest;
DELETE FROM sweeps WHERE series_id NOT IN (SELECT id FROM series) OR NOT is_complete;
DELETE FROM measurements WHERE sweep_id NOT IN (SELECT id FROM sweeps);
DELETE FROM problems WHERE id NOT IN (SELECT problem_id FROM sweeps);
"""


def archive_of(kernel: str) -> Path:
    return ROOT / f"datasets/shipped/{kernel}/measurements.ftd"


def database_of(kernel: str) -> Path:
    database = WORK / f"shipped-{kernel}.db"
    if not database.exists():
        foretune("merge", archive_of(kernel), "--db", database)
    return database


def collect(kernel: str, seed: int, deadline: float) -> None:
    samples, shards = PLANS[kernel]
    database = database_of(kernel)
    lists = [archive_of(kernel).with_name(f"{name}.csv") for name in SWEPT_LISTS]
    steps: list[tuple[object, ...]] = [("--test", "--problems", file) for file in lists if file.exists()]
    steps.append(("--samples", samples, "--seed", seed))

    def run(shard: int) -> None:
        for step in steps:
            if (left := int(deadline - time.monotonic())) > 0:
                limits = ("--shard", f"{shard}/{shards}", "--search", "exhaustive", "--budget", f"{left}s")
                foretune("collect", kernel, "--db", database, *limits, *step)

    with ThreadPoolExecutor(shards) as pool:
        list(pool.map(run, range(shards)))


def model_of(kernel: str, device: str) -> Path:
    name = device.split()[1].lower() if device.startswith("NVIDIA ") else device
    return ROOT / f"kernels/{kernel}/{name}.ftm"


def train_together(kernel: str, devices: list[str], out: Path, earlier: Path | None) -> None:
    database = WORK / f"together-{kernel}.db"
    database.unlink(missing_ok=True)
    for device in devices:
        archive = database.with_suffix(".ftd")
        foretune("export", kernel, "--db", archive_of(kernel), "--device", device, "--format=archive", "--out", archive)
        foretune("merge", archive, "--db", database)
        archive.unlink()
    foretune("train", kernel, "--db", database, "--out", out, *(["--from", earlier] if earlier else []))
    for device in devices:
        foretune(
            "export", kernel, "--model", out, "--device", device, "--format=model", "--out", model_of(kernel, device)
        )


def ship(kernel: str) -> None:
    database = database_of(kernel)
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript(KEEP_NEWEST_REVISION)
        rows = connection.execute("SELECT name FROM devices WHERE id IN (SELECT device_id FROM series)").fetchall()
    archive = WORK / f"{kernel}.ftd"
    foretune("export", kernel, "--db", database, "--format", "archive", "--out", archive)
    archive.replace(archive_of(kernel))
    stand_ins = [name for (name,) in rows if name.startswith("stand-in")]
    joint = WORK / f"shipped-{kernel}.ftm"
    train_together(kernel, [name for (name,) in rows if name not in stand_ins], joint, None)
    if stand_ins:
        train_together(kernel, stand_ins, WORK / f"shipped-{kernel}-stand-ins.ftm", joint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["collect", "ship"])
    parser.add_argument("kernels", nargs="+", choices=PLANS)
    parser.add_argument("--seconds", type=float, default=3600, help="stop collecting after this long")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.action == "ship":
        for kernel in options.kernels:
            ship(kernel)
        return
    deadline = time.monotonic() + options.seconds
    with ThreadPoolExecutor(len(options.kernels)) as pool:
        list(pool.map(lambda kernel: collect(kernel, options.seed, deadline), options.kernels))


if __name__ == "__main__":
    main()
