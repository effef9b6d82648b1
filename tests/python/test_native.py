"""The native code that PyTorch calls, on the processor, with Python standing in for the library behind it."""

import os
import sys

import pytest
from conftest import ROOT, run

pytest.importorskip("torch")


def test_the_native_code_on_the_processor():
    """It replaces kernels for good, so its checks have a process of their own."""
    run(sys.executable, "-m", "pytest", "-x", ROOT / "tests/python/native_checks.py", cwd=ROOT)


def test_without_a_compiler_pytorch_goes_on_and_the_user_is_told(tmp_path):
    program = """
import warnings, pytest, torch, foretune, foretune.torch as ft
from foretune.torch import _recipes, switch
switch.HAS_CUDA = True
with pytest.warns(UserWarning, match="to cuDNN.*needs a C..20 compiler"):
    ft.enable()
with pytest.raises(foretune.Error, match="needs a C..20 compiler"):
    ft.enable(background=False)
_recipes.HOT_PATH.poll()
ft.disable()
assert "not enabled" in str(ft.summary()) and not _recipes.HOT_PATH.is_native
"""
    env = {"PYTHONPATH": str(ROOT / "python"), "FORETUNE_CACHE": str(tmp_path), "CXX": "no-such-compiler"}
    run(sys.executable, "-c", program, env=os.environ | env)
