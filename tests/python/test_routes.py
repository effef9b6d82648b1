"""Which convolutions the library takes and when, on a driver that runs nothing. Each step is a process of its own."""

import os
import sys

import pytest
from conftest import BUILD, ROOT, run


@pytest.mark.parametrize("steps", ["compiling cached", "waiting", "epilogues", "declining"])
def test_a_convolution_is_routed(steps, tmp_path):
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_CACHE": str(tmp_path)}
    env["LD_LIBRARY_PATH"] = f"{BUILD / 'idle-driver'}:{env.get('LD_LIBRARY_PATH', '')}"
    for step in steps.split():
        run(sys.executable, ROOT / "tests/python/offering.py", step, env=env)
