"""Runs the shards of `foretune collect --ray ADDRESS` as Ray tasks. Ray places them, and runs lost ones again.

Each shard starts from a copy of the database, so a repeated command measures only what is missing. A shard's result is
merged when it ends, and merging the same measurement twice changes nothing.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SHARDS_PER_WORKER = 4
RETRIES = 5
BAD_INPUT = 2


def collect_shard(program: str, folder: str, words: list[str], shard: str, earlier: bytes) -> tuple[int, str, bytes]:
    """Returns the exit status, the report or the complaint, and the database."""
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch) / "shard.db"
        if earlier:
            database.write_bytes(earlier)
        done = subprocess.run(
            [shutil.which(program) or "foretune", *words, "--db", database, "--shard", shard, "--json"],
            cwd=folder if Path(folder).is_dir() else None,
            capture_output=True,
            text=True,
        )
        if done.returncode == BAD_INPUT:
            return BAD_INPUT, done.stderr, b""
        if done.returncode != 0:
            raise RuntimeError(f"shard {shard} failed: {done.stderr}")
        return 0, done.stdout, database.read_bytes()


def merge(program: str, source: Path, target: Path) -> None:
    if status := subprocess.run([program, "merge", source, "--db", target], stdout=subprocess.DEVNULL).returncode:
        sys.exit(status)


def run_shards(ray: Any, program: str, options: argparse.Namespace, words: list[str], scratch: Path) -> list[Any]:
    """Returns their reports."""
    needs_gpu = not any(word.startswith("--replay") for word in words)
    workers = int(ray.cluster_resources().get("GPU" if needs_gpu else "CPU", 0))
    if workers == 0:
        print("note: the cluster has no worker for this yet; waiting for one", file=sys.stderr)
    count = options.shards or SHARDS_PER_WORKER * max(workers, 1)
    copy = scratch / "copy.db"
    if options.db.exists():
        merge(program, options.db, copy)
    earlier = ray.put(copy.read_bytes() if copy.exists() else b"")
    task = ray.remote(num_gpus=int(needs_gpu), max_retries=RETRIES, retry_exceptions=True)(collect_shard)
    pending = [task.remote(program, str(Path.cwd()), words, f"{index}/{count}", earlier) for index in range(count)]
    reports = []
    while pending:
        ended, pending = ray.wait(pending)
        status, text, database = ray.get(ended[0])
        if status != 0:
            print(text, end="", file=sys.stderr)
            sys.exit(status)
        copy.write_bytes(database)
        merge(program, copy, options.db)
        reports.append(json.loads(text))
        print(f"collecting: {len(reports)} of {count} shards", file=sys.stderr, flush=True)
    return reports


def main(program: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--ray")
    parser.add_argument("--db", type=Path)
    parser.add_argument("--shards", type=int)
    parser.add_argument("--json", action="store_true")
    options, words = parser.parse_known_args(arguments)
    try:
        import ray
    except ImportError:
        print(f"error: {sys.executable} has no Ray; install foretune[ray], or set FORETUNE_PYTHON", file=sys.stderr)
        return BAD_INPUT
    try:
        with (
            contextlib.redirect_stdout(sys.stderr),  # where Ray would report lost workers
            ray.init(address=options.ray, logging_level="error", log_to_driver=False),
            tempfile.TemporaryDirectory() as scratch,
        ):
            reports = run_shards(ray, program, options, words, Path(scratch))
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        print(f"error: {error}\nThe shards that ended are kept, and the same command resumes.", file=sys.stderr)
        return 1
    keys = ("sweeps", "sweeps_done", "sweeps_found_complete", "sweeps_unavailable", "pairs")
    total = {key: sum(report[key] for report in reports) for key in keys} | {"shards": len(reports)}
    print(
        json.dumps(total)
        if options.json
        else "{sweeps_done} sweeps and {pairs:,} pairs in {shards} shards".format(**total)
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
