"""With a stand-in for Triton's autotuner. examples/python/triton_matmul.py uses the real one, on a GPU."""

import math
from types import SimpleNamespace

from conftest import BUILD, run

import foretune.triton


class OutOfResources(Exception):
    pass


class Config:
    pre_hook = None

    def __init__(self, tile):
        self.tile = tile

    def all_kwargs(self):
        return {"TILE": self.tile, "EVEN": True, "num_warps": 4} | ({"maxnreg": 128} if self.tile > 64 else {})


class Autotuner:
    """The best tile is the one nearest to the size. The largest does not fit."""

    arg_names, keys, early_config_prune = ["x", "size"], ["size"], None
    base_fn = SimpleNamespace(__name__="scale")

    def __init__(self):
        self.configs = [Config(tile) for tile in (16, 64, 256, 1024)]
        self.searched, self.largest = set(), 256
        self.fn = {"grid": self.launch}

    def launch(self, x, size, TILE, **options):
        if TILE > self.largest:
            raise OutOfResources
        return TILE

    def __getitem__(self, grid):
        def search(x, size):
            if size not in self.searched:
                times = {c: 1 + abs(math.log(c.tile / size)) if c.tile <= 256 else math.inf for c in self.configs}
                self.configs_timings = {config: [time] * 3 for config, time in times.items()}
            self.searched.add(size)

        return search


def test_recorded_searches_train_a_model_that_replaces_them(tmp_path):
    x = SimpleNamespace(data_ptr=None, dtype="torch.float16")
    recording = foretune.triton.record(Autotuner(), tmp_path / "times.csv", device="h100")
    for size in [*range(3, 400, 4)] * 2:
        recording["grid"](x, size=size)
    assert len((tmp_path / "times.csv").read_text().splitlines()) == 401
    assert "100 of them failed" in run(BUILD / "foretune", "import", "times.csv", "--db", "a.db", cwd=tmp_path)
    run(BUILD / "foretune", "train", "scale", "--db", "a.db", "--out", "m.ftm", "--set", "steps=200", cwd=tmp_path)

    autotuner = Autotuner()
    kernel = foretune.triton.predicted(autotuner, tmp_path / "m.ftm")
    assert [kernel["grid"](x, size) for size in (10, 60, 300, 10)] == [16, 64, 256, 16]
    assert not autotuner.searched
    autotuner.largest = 64
    assert kernel["grid"](x, 302) == 64
    autotuner.early_config_prune = lambda configs, named, **keywords: configs[:1]
    assert kernel["grid"](x, 62) == 16
