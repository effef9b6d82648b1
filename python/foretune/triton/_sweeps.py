"""Sweeps of Triton kernels in foretune's store."""

import functools
import json
import os
from typing import Any, NamedTuple

from foretune._call import call
from foretune.runner import has_gpu

File = str | os.PathLike[str]
#: The outcomes that Triton's own search would accept, although they are wrong.
WRONG = ("wrong_result", "incomplete_output")


class Trial(NamedTuple):
    label: str
    outcome: str
    time_us: float
    facts: dict[str, Any]


class Sweep(NamedTuple):
    kernel: str
    device: dict[str, Any]
    compiler: str
    call: dict[str, Any]
    trials: list[Trial]

    def unverified(self) -> "Sweep":
        """As Triton's search would see it, with the times of the wrong configurations too."""
        wrong = {
            x.label: x._replace(outcome="ok", time_us=time) for x in self.trials if (time := x.facts.get("time_us"))
        }
        return self._replace(trials=[wrong.get(trial.label, trial) for trial in self.trials])

    def shares(self) -> dict[str, float]:
        """Of optimum, for each configuration that ran correctly."""
        times = {trial.label: trial.time_us for trial in self.trials if trial.outcome == "ok"}
        best = min(times.values(), default=0)
        return {label: best / time for label, time in times.items()}


@functools.cache
def device_of(gpu: int | None) -> dict[str, Any]:
    """None stands for Triton's interpreter, which is ranked for as an H100 is, and shares no model with one."""
    if gpu is not None and has_gpu():
        return dict(call("device", {"name": ""}, gpu))
    return dict(call("device", {"name": "h100"}), name="Triton's interpreter", architecture=0)


def add(db: File, sweep: Sweep) -> None:
    trials = [dict(zip(("config", "outcome", "time_us", "detail"), trial, strict=True)) for trial in sweep.trials]
    call("add_sweep", {"db": db, "sweep": json.dumps(sweep._asdict() | {"trials": trials})})


def read(db: File) -> list[Sweep]:
    sweeps = []
    for each in call("read_sweeps", {"db": db}):
        trials = [Trial(label, outcome, time, json.loads(facts)) for label, outcome, time, facts in each["trials"]]
        trials.sort(key=lambda trial: trial.facts["position"])
        sweeps.append(Sweep(**each | {"call": json.loads(each["call"]), "trials": trials}))
    return sweeps


def pack(db: File, out: File) -> None:
    call("pack_sweeps", {"db": db, "out": out})
