"""Runs the tutorial's commands. With no GPU, `tune` replays measurements and the programs are only built."""

import os
import re
import shutil
import sys

import pytest
from conftest import BUILD, ROOT, blocks_in, has_gpu, run

PAGE = "docs/tutorial.md"


def test_the_readmes_first_example_launches_a_kernel(tmp_path):
    if not has_gpu():
        pytest.skip("no GPU")
    folder = shutil.copytree(ROOT / "examples/stencil", tmp_path / "stencil")
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_BUILD": str(BUILD)}
    check = "print(bool((later[1:-1, 1:-1] - (heat[1:-1, 1:-1] + heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2]"
    check += " + heat[1:-1, 2:]) / 5).abs().max() < 1e-5))"
    assert run(sys.executable, "-c", blocks_in("README.md", "python")[2] + check, cwd=folder, env=env) == "True\n"


def test_the_tutorial_quotes_the_examples_as_they_are():
    specs = [spec.read_text() for spec in ROOT.glob("examples/*/*.toml")]
    programs = [program.read_text() for program in ROOT.glob("examples/*/*.c*")]
    for language, files in (("toml", specs), ("cpp", programs)):
        for block in blocks_in(PAGE, language):
            lines = [re.sub(r" +# .*", "", line).strip() for line in block.splitlines()]
            assert any(all(line in text for line in lines) for text in files), block


@pytest.mark.parametrize("example", ["stencil", "normalise"])
def test_the_tutorials_commands_work(example, prefix, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / example, tmp_path / example)
    env = os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "CMAKE_PREFIX_PATH": str(prefix)}
    lines = [line for block in blocks_in(PAGE, "sh") if f"{example}." in block for line in block.splitlines()]
    on_gpu = has_gpu()
    output = ""
    for line in lines:
        if line.startswith("cmake") and shutil.which("nvcc") is None:
            pytest.skip("the rest needs the CUDA Toolkit")
        if not on_gpu and line.startswith("foretune tune"):
            line = (
                re.sub(r" --problems \S+", "", line) + f" --replay {ROOT}/tests/fixtures/{example}.ftd --set steps=200"
            )
        if not on_gpu and line.startswith("foretune lint"):
            line += " --device h200"
        if on_gpu or not re.search(r"(^| )build/", line):
            output += run("sh", "-c", line, cwd=folder, env=env)
    print(output)
    assert "share of the exhaustive optimum" in output
    assert not on_gpu or ("4096 by 4096: 20 is left" if example == "stencil" else "7 became 1.000") in output
