"""The manual's programs, outside the checkout: from a package, and from a git URL."""

import json
import os
import re
import shlex
import shutil
import sys

import pytest
from conftest import BUILD, DEPS, ROOT, blocks_in, built_and_run, run

LAYER = "n=8 c=256 h=14 w=14 k=256 r=3 s=3".split()


@pytest.fixture(scope="module")
def expected():
    return json.loads(run(BUILD / "foretune", "predict", "conv2d", "--device", "h200", "--json", *LAYER))


def check_command(command, folder, **options):
    brief = "--set steps=100 --set teachers=1 --set imagined=1".split()
    run(command, "train", "conv1d", "--out", folder / "m.ftm", *brief, **options)
    scores = json.loads(run(command, "compare", "conv1d", "--model", folder / "m.ftm", "--json", **options))
    assert scores["model"]["geomean"] > scores["best_fixed"]["geomean"]


def test_a_cpp_program_predicts_from_a_package(prefix, expected, tmp_path):
    lists, program = blocks_in("docs/library.md", "cmake")[0], blocks_in("docs/library.md", "cpp")[0]
    assert len(program.splitlines()) <= 10
    assert built_and_run(tmp_path, lists, program, f"-DCMAKE_PREFIX_PATH={prefix}").split()[0] == str(
        expected["launch"]["grid"][0]
    )
    assert not re.search("cuda|torch|sqlite|fmt", run("ldd", tmp_path / "build/app"))


def test_a_cpp_program_predicts_from_a_git_url(git_url, expected, tmp_path):
    fetch = blocks_in("docs/library.md", "cmake")[1].replace("<URL>", git_url)
    lists = blocks_in("docs/library.md", "cmake")[0].replace("find_package(foretune REQUIRED)", fetch)
    output = built_and_run(tmp_path, lists, blocks_in("docs/library.md", "cpp")[0])
    assert output.split()[0] == str(expected["launch"]["grid"][0])


def test_the_installed_kernels_bring_their_models(prefix, tmp_path):
    lists = (
        "find_package(foretune REQUIRED)\nadd_executable(app main.cpp)\ntarget_link_libraries(app foretune::kernels)"
    )
    program = """#include <foretune/conv2d.hpp>
        #include <iostream>
        int main() { std::cout << foretune::builtin_predictor("conv2d").kernel(); }"""
    assert built_and_run(tmp_path, lists, program, f"-DCMAKE_PREFIX_PATH={prefix}") == "conv2d"


def test_a_c_program_predicts_through_pkg_config(prefix, expected, tmp_path):
    if shutil.which("pkg-config") is None:
        pytest.skip("no pkg-config")
    (tmp_path / "main.c").write_text(blocks_in("docs/library.md", "c")[0])
    (tmp_path / "prefix").symlink_to(prefix)
    (library,) = (tmp_path / "prefix").glob("lib*/libforetune.so")
    env = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig"), "LD_LIBRARY_PATH": str(library.parent)}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "foretune", env=env))
    run("cc", "-std=c99", "-Wall", "-Werror", "main.c", *flags, cwd=tmp_path)
    model = run("pkg-config", "--variable=models", "foretune", env=env).strip() + "/conv2d/h200.ftm"
    assert run(tmp_path / "a.out", model, env=env).split()[0] == str(expected["launch"]["grid"][0])
    assert library.stat().st_size < 1_000_000
    assert not re.search("cuda|torch|sqlite|fmt", run("ldd", library))


def test_the_installed_command_trains_and_compares(prefix, tmp_path):
    check_command(prefix / "bin/foretune", tmp_path, cwd=tmp_path)
    assert str(ROOT) not in run("ldd", prefix / "libexec/foretune/foretune")
    shipped = prefix / "share/foretune/datasets/conv1d/measurements.ftd"
    kept = shipped.rename(tmp_path / "kept")
    shipped.write_text("the installed copy")
    with pytest.raises(AssertionError, match="moved here"):
        run(prefix / "bin/foretune", "compare", "conv1d")
    shutil.move(kept, shipped)


def test_a_wheel_from_a_git_url_predicts_trains_and_compares(git_url, tmp_path):
    libtorch = re.search(r"FORETUNE_torch_LIBRARY:FILEPATH=(.*)/lib/", (BUILD / "CMakeCache.txt").read_text())[1]
    env = os.environ | {"FORETUNE_DEPS": str(DEPS), "LIBTORCH": libtorch, "FORETUNE_CACHE": str(tmp_path / "cache")}
    env.pop("PYTHONPATH", None)
    quick = [
        "-Ccmake.build-type=None",
        "-Ccmake.define.FORETUNE_cudnn_INCLUDE=OFF",
    ]
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, *quick, f"git+{git_url}", env=env)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--no-deps", *tmp_path.glob("*.whl"), env=env)
    program = blocks_in("docs/python.md", "python")[0]
    assert len([line for line in program.splitlines() if line]) <= 3
    assert "grid=(" in run(tmp_path / "venv/bin/python", "-c", program, cwd=tmp_path, env=env)
    assert list(tmp_path.glob("venv/lib/*/site-packages/foretune/py.typed"))
    check_command(tmp_path / "venv/bin/foretune", tmp_path, cwd=tmp_path, env=env)

    brief = {"steps": 5, "teachers": 1, "imagined": 1}
    program = f"import foretune; print(foretune.train('conv1d', out='again.ftm', set={brief})['model'])"
    assert run(tmp_path / "venv/bin/python", "-c", program, cwd=tmp_path, env=env).strip() == "again.ftm"
    # The guide's kernel is in this build, by its folder alone.
    linted = json.loads(run(tmp_path / "venv/bin/foretune", "lint", "axpy", "--json", cwd=tmp_path, env=env))
    assert (linted["valid"]["max"], linted["warnings"]) == (12, [])
