"""Shards on a real local Ray cluster, and through the Slurm script, replaying recorded measurements."""

import json
import os
import sqlite3
import subprocess
import sys
import time

import pytest
from conftest import BUILD, ROOT, run

FORETUNE = BUILD / "foretune"
REPLAY = ["--replay", ROOT / "datasets/shipped/conv1d/measurements.ftd"]


def results_in(database):
    with sqlite3.connect(database) as connection:
        return sorted(connection.execute("SELECT * FROM results"), key=repr)


@pytest.fixture(scope="module")
def single_run(tmp_path_factory):
    database = tmp_path_factory.mktemp("single") / "a.db"
    run(FORETUNE, "collect", "conv1d", "--db", database, *REPLAY)
    return results_in(database)


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it on the loopback address
    utilities = pytest.importorskip("ray.cluster_utils")
    small = {"object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1", "num_gpus": 0}
    cluster = utilities.Cluster(
        initialize_head=True, head_node_args=small | {"num_cpus": 0, "include_dashboard": False}
    )
    cluster.workers = [cluster.add_node(num_cpus=1, **small) for _ in range(2)]
    yield cluster
    cluster.shutdown()


def wait_until_measuring(node):
    """Until a collector runs under the node's raylet."""

    def has_collector(process):
        children = run("ps", "-e", "-o", "ppid=,pid=,comm=").splitlines()
        own = [line.split() for line in children if line.split()[0] == str(process)]
        return any(name[0] == "foretune" or has_collector(child) for _, child, *name in own)

    deadline = time.monotonic() + 60
    while not has_collector(node.all_processes["raylet"][0].process.pid):
        assert time.monotonic() < deadline


def test_a_worker_that_is_killed_loses_and_doubles_nothing(cluster, single_run, tmp_path):
    command = [FORETUNE, "collect", "conv1d", "--db", tmp_path / "a.db", *REPLAY, "--ray", cluster.address, "--json"]
    env = os.environ | {"FORETUNE_PYTHON": sys.executable}
    with subprocess.Popen(
        [*command, "--shards", "12"], env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as driver:
        while "1 of 12" not in (line := driver.stderr.readline()):
            assert line
        wait_until_measuring(cluster.workers[0])
        cluster.remove_node(cluster.workers[0], allow_graceful=False)
        output, complaints = driver.communicate(timeout=300)
    assert driver.returncode == 0, complaints
    assert json.loads(output)["pairs"] == len(single_run)
    assert results_in(tmp_path / "a.db") == single_run
    assert json.loads(run(*command, "--shards", "2", env=env))["pairs"] == 0
    assert results_in(tmp_path / "a.db") == single_run


def test_a_slurm_array_covers_every_problem_once(single_run, tmp_path):
    for job in (1, 2, 3):
        array = {
            "SLURM_ARRAY_TASK_ID": str(job),
            "SLURM_ARRAY_TASK_COUNT": "3",
            "PATH": f"{BUILD}:{os.environ['PATH']}",
        }
        run(
            "bash",
            ROOT / "examples/cluster/collect.sbatch",
            "conv1d",
            tmp_path / "shards",
            *REPLAY,
            env=os.environ | array,
        )
    merged = json.loads(run(FORETUNE, "merge", *tmp_path.glob("shards/*.db"), "--db", tmp_path / "a.db", "--json"))
    assert merged["already_present"] == 0
    assert results_in(tmp_path / "a.db") == single_run
