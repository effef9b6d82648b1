"""The tuner from Python, and the two short programs that tune the stencil and launch it."""

import json
import os
import shutil
import signal
import sqlite3
import sys

import pytest
from conftest import BUILD, ROOT, built_and_run, has_gpu, run

import foretune

STENCIL = ROOT / "examples/stencil/stencil.toml"
RECORDED = ROOT / "tests/fixtures/stencil.ftd"
LIBRARY = """name = "scale"
problem.size = { min = 1000, max = 4_000_000 }
parameters.PIECES = [1, 2, 8, 64]
default.PIECES = 1
arguments.x = { type = "fp32", size = "size" }
arguments.y = { type = "fp32", size = "size", role = "out" }
"""


def rows_in(database, columns="json_extract(parameters, '$.PIECES'), outcome"):
    return sqlite3.connect(database).execute(f"SELECT {columns} FROM results").fetchall()


@pytest.fixture
def library(tmp_path):
    (tmp_path / "scale.toml").write_text(LIBRARY)
    return tmp_path / "scale.toml"


def check_output(output):
    # On the recording, the nearest measured shape reaches 0.946 and the best fixed configuration 0.883.
    assert float(output.split()[0]) > 0.95
    assert ("20 is left" in output) == has_gpu()


def test_a_python_program_of_15_lines_tunes_and_launches(tmp_path):
    folder = shutil.copytree(STENCIL.parent, tmp_path / "stencil")
    assert len((folder / "tune_and_launch.py").read_text().splitlines()) <= 15
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_BUILD": str(BUILD)}
    words = ["samples=150"] if has_gpu() else [f"replay={RECORDED}"]
    check_output(run(sys.executable, "tune_and_launch.py", *words, cwd=folder, env=env))


def test_a_cpp_program_of_20_lines_tunes_and_launches(prefix, tmp_path):
    if shutil.which("nvcc") is None:
        pytest.skip("it needs the CUDA Toolkit")
    folder = shutil.copytree(STENCIL.parent, tmp_path / "stencil")
    program = (folder / "tune_and_launch.cpp").read_text()
    assert len(program.splitlines()) <= 20
    lists = """find_package(foretune REQUIRED)
        find_package(CUDAToolkit REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app foretune::tuner CUDA::cudart_static)"""
    words = [] if has_gpu() else [RECORDED]
    check_output(built_and_run(folder, lists, program, f"-DCMAKE_PREFIX_PATH={prefix}", words=words))


def test_functions_return_what_the_commands_print(tmp_path):
    db, model, table = tmp_path / "a.db", tmp_path / "a.ftm", tmp_path / "a.csv"
    assert foretune.collect(STENCIL, db, replay=RECORDED, samples=40, budget=600)["sweeps_done"] == 40
    assert foretune.train(STENCIL, db=db, out=model, holdout=0.3, seed=1, set={"steps": 50})["settings"]["steps"] == 50
    printed = run(BUILD / "foretune", "compare", STENCIL, "--db", db, "--model", model, "--json")
    assert foretune.compare(STENCIL, db=db, model=model) == json.loads(printed)
    assert foretune.recheck(STENCIL, db=db, model=model, replay=db, samples=3)["holds"]
    assert foretune.export_file(STENCIL, "csv", table, db=db)["bytes"] == table.stat().st_size
    assert foretune.import_files(table, tmp_path / "b.db")["taken"] == len(rows_in(db))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample": 3}, "'samples'"),
        ({"samples": -3}, "samples"),
        ({"samples": 2.5}, "samples"),
        ({"test": "no"}, "test"),
        ({"cache": "hot"}, "cold"),
        ({"budget": "soon"}, "budget"),
        ({"device": object()}, "cannot be an option"),
    ],
)
def test_a_wrong_keyword_is_named(options, cause, tmp_path):
    with pytest.raises(foretune.InputError, match=cause):
        foretune.collect(STENCIL, tmp_path / "a.db", replay=RECORDED, **options)
    assert not (tmp_path / "a.db").exists()


def test_ctrl_c_loses_nothing_and_blames_no_candidate(library, tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls = []

    def time_us(candidate):
        calls.append(candidate["size"])
        if len(calls) == 200:
            signal.raise_signal(signal.SIGINT)
        return candidate["PIECES"]

    options = {"time_us": time_us, "device": "h100", "samples": 20}
    with pytest.raises(KeyboardInterrupt):
        foretune.collect(library, tmp_path / "a.db", **options)
    steps = []
    again = foretune.collect(library, tmp_path / "a.db", progress=steps.append, **options)
    assert again["sweeps_found_complete"] == len(set(calls[:200])) - 1 > 0
    assert (steps[-1].step, steps[-1].fraction) == ("collecting", 1)
    assert rows_in(tmp_path / "a.db", "outcome") == [("ok",)] * 80


def test_a_launchers_exceptions_and_impossible_times_are_failures(library, tmp_path):
    notes = []
    times = {1: 5.0, 2: float("nan"), 8: float("inf")}
    options = {"problems": [{"size": 5}], "device": "h100", "note": notes.append}
    foretune.collect(library, tmp_path / "a.db", time_us=lambda candidate: times[candidate["PIECES"]], **options)
    assert dict(rows_in(tmp_path / "a.db")) == {1: "ok", 2: "failed", 8: "failed", 64: "launch_error"}
    assert any("KeyError: 64" in note for note in notes)


@pytest.mark.skipif(not has_gpu(), reason="no GPU")
def test_pytorchs_own_kernels_are_verified_and_timed(library, tmp_path):
    torch = pytest.importorskip("torch")

    def launch(candidate):
        x, y = (torch.as_tensor(candidate.buffers[name], device="cuda") for name in "xy")
        for source, result in zip(x.chunk(candidate["PIECES"]), y.chunk(candidate["PIECES"]), strict=True):
            torch.mul(source, 3 if candidate["PIECES"] != 2 else 3.1, out=result)

    foretune.collect(library, tmp_path / "a.db", launch=launch, problems=[{"size": 100_000}])
    assert dict(rows_in(tmp_path / "a.db")) == {1: "ok", 2: "wrong_result", 8: "ok", 64: "ok"}
    times = dict(rows_in(tmp_path / "a.db", "json_extract(parameters, '$.PIECES'), time_us"))
    assert times[1] < times[8] < times[64]
