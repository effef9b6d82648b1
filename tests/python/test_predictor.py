import copy
import gc
import json
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BUILD, ROOT, run

import foretune

LAYER = {"n": 8, "c": 256, "h": 14, "w": 14, "k": 256, "r": 3, "s": 3, "dtype": "bf16"}


def test_a_choice_is_the_commands():
    words = [f"{name}={value}" for name, value in LAYER.items()]
    line = json.loads(run(BUILD / "foretune", "predict", "conv2d", "--device", "l4", "--top", "3", "--json", *words))
    predictor = foretune.Predictor("conv2d", device="l4")
    choice = predictor.predict_with(LAYER, top=3)
    assert (choice.config, list(choice.alternatives)) == (line["config"], line["alternatives"])
    assert list(choice.launch.grid) == line["launch"]["grid"]
    assert (choice.source, choice.workspace_bytes) == (line["source"], line["workspace_bytes"])
    assert (predictor.device, predictor.model_device) == (line["device"], line["model_device"])
    assert predictor.predict(LAYER) == predictor.predict(**LAYER)
    assert predictor.predict_with(LAYER, max_workspace_bytes=0, pinned={"TILE_K": 32})["TILE_K"] == 32


def test_a_caller_cannot_change_later_answers():
    predictor = foretune.Predictor(ROOT / "tests/fixtures/1/row_sum.ftm")
    for _ in range(3):
        choice = predictor.predict(rows=8, cols=64)
        assert choice.config.pop("THREADS") % 32 == 0
        assert "THREADS" not in choice.config


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_outlives_its_predictor(copied):
    first = foretune.Predictor("conv2d", device="h200")
    expected, second = first.predict_with(LAYER), copied(first)
    del first
    gc.collect()
    assert second.predict(LAYER) == expected


def test_mistakes_are_named():
    predictor = foretune.Predictor(ROOT / "tests/fixtures/1/row_sum.ftm")
    for fields, cause in (({"colls": 8}, "'cols'"), ({"cols": 2**70}, "64 bits"), ({"cols": [8]}, "neither")):
        with pytest.raises(foretune.InputError, match=cause):
            predictor.predict(rows=4, **fields)
    for model, cause in (("conv2", "conv2d"), ("nowhere.ftm", "nowhere.ftm")):
        with pytest.raises(ValueError, match=cause):
            foretune.Predictor(model)


def test_threads_share_a_predictor():
    def grids(predictor):
        return [predictor.predict(rows=1 + i % 4500, cols=64).launch.grid for i in range(5000)]

    model = ROOT / "tests/fixtures/1/row_sum.ftm"
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(grids, [foretune.Predictor(model)] * 4)) == [grids(foretune.Predictor(model))] * 4


def test_nvidias_wheels_are_looked_in(tmp_path):
    (tmp_path / "nvidia/cu13").mkdir(parents=True)
    program = "import foretune, os; foretune.Predictor('conv1d'); print(os.environ['FORETUNE_CUDA'])"
    env = os.environ | {"PYTHONPATH": f"{ROOT / 'python'}:{tmp_path}", "FORETUNE_CUDA": "/mine"}
    roots = run(sys.executable, "-c", program, env=env).strip().split(":")
    assert roots[0] == "/mine" and roots.index("/usr/local/cuda") < roots.index(str(tmp_path / "nvidia/cu13"))
