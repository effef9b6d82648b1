"""Chooses the configurations of one autotuned kernel."""

import inspect
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foretune._native import Error, InputError
from foretune.triton._arguments import as_constant, signature_function
from foretune.triton._compiling import Binaries
from foretune.triton._launch import REFUSALS, Candidate, Launch, label_of
from foretune.triton._models import Model, Prior, model_name
from foretune.triton._portfolio import best_first
from foretune.triton._racing import Races, Size
from foretune.triton._source import Source, is_a
from foretune.triton._summary import Account

MAX_REMEMBERED = 4096


@dataclass
class Settings:
    tries: int
    folders: list[Path]
    prior: Prior
    #: While learning: gives a launch's candidates, best first, or none if it did not sweep them.
    sweep: Callable[[Launch, Binaries, Account], list[Candidate]] | None = None
    accounts: list[Account] = field(default_factory=list)


class Choice:
    def __init__(self, who: str, config: Any, candidate: Candidate | None = None, size: Size | None = None) -> None:
        self.who, self.config, self.options = who, config, config.all_kwargs()
        self.binary = candidate and candidate.binary
        #: Set while a race on this size is still to come.
        self.size = size


class Declined(Exception):
    """The search is left to Triton."""


def _is_called_once_for_each_size() -> bool:
    """FlagGems, for one, wraps the autotuner, keeps the binary that it returns, and never asks again."""
    frame = inspect.currentframe()
    for _ in range(12):
        if frame and (frame := frame.f_back) and frame.f_code.co_name == "run":
            caller = frame.f_locals.get("self")
            if is_a(caller, "KernelInterface") and not is_a(caller, "Autotuner") and not is_a(caller, "Heuristics"):
                return True
    return False


class Chooser:
    """It does not hold its autotuner, whose life decides its own."""

    def __init__(self, autotuner: Any, settings: Settings) -> None:
        self.source = Source(autotuner)
        self.signature_of = signature_function(self.source, autotuner.keys)
        self.remembered: dict[object, Choice] = {}
        #: What foretune has put into the autotuner's own cache, where libraries look for a winner.
        self.published: dict[object, Any] = {}
        self.lock = threading.RLock()
        self.account = Account(self.source.name)
        settings.accounts.append(self.account)
        self._settings = settings
        self._binaries = Binaries(self.account)
        self._races = Races(settings.tries, self._prior_scores, self._binaries, self.account)
        self._by_key: dict[object, Choice] = {}
        self._variants: set[object] = set()
        self._rankings: dict[object, list[str]] = {}
        self._models: dict[str, Model | None] = {}

    def choose(self, launch: Launch, libraries_own: Callable[[Launch, bool], Any]) -> Choice:
        """Raises Declined. `libraries_own` gives the configuration that the library has for a launch, if any."""
        start = time.perf_counter()
        is_new_key = launch.key not in self._by_key
        try:
            choice = self._choose(launch, is_new_key, libraries_own)
        except Declined:
            raise
        except Exception as error:
            if isinstance(error, Error) and self._settings.sweep:
                raise  # a sweep that cannot be stored would be lost
            reason = f"choosing failed with {type(error).__name__}: {error}"
            self.account.note(reason, warns=self._settings.sweep is not None)
            if is_new_key:
                raise Declined(reason) from error
            return self._by_key[launch.key]  # as Triton, which asks the library nothing more under a known key
        if is_new_key and choice.binary:
            self.account.skip_search(len(launch.allowed), launch.variant not in self._variants)
            self._variants.add(launch.variant)
            launch.autotuner.pre_hook(launch.named | choice.options, reset_only=True)  # as after a search
        self._by_key[launch.key] = choice
        self.account.spend(time.perf_counter() - start)
        return choice

    def remember(self, signature: object, choice: Choice) -> None:
        if len(self.remembered) >= MAX_REMEMBERED:
            self.remembered.clear()
        earlier, self.remembered[signature] = self.remembered.get(signature), choice
        if earlier is None or (earlier.who, earlier.config) != (choice.who, choice.config):
            self.account.summary.choices[choice.who, label_of(choice.config)] += 1
        if choice.binary:
            self._binaries.add(choice.binary)

    def refuse(self, launch: Launch, choice: Choice, error: Exception) -> bool:
        """After a failed launch. Returns whether another configuration is left to try."""
        candidate = launch.candidates.get(label_of(choice.config)) if choice.binary else None
        if not isinstance(error, REFUSALS) or candidate is None or self._binaries.error_of(candidate):
            return False
        self._binaries.refuse(candidate.binary, type(error).__name__)
        return True

    def _choose(self, launch: Launch, is_new_key: bool, libraries_own: Callable[[Launch, bool], Any]) -> Choice:
        settings = self._settings
        if not launch.is_for_nvidia():
            raise Declined("foretune knows only NVIDIA's GPUs")
        if settings.sweep and (
            swept := self._first_usable(launch, settings.sweep(launch, self._binaries, self.account))
        ):
            return Choice("a sweep", swept.config, swept)
        if (model := self._model_for(launch)) is not None:
            if best := self._first_usable(launch, self._by_model(launch, model)):
                return Choice("its model", best.config, best)
            self.account.note("its model does not know some types or configurations")
            launch.exclude(model.notes["wrong"])
        own = libraries_own(launch, settings.tries > 1 and is_new_key)
        if own is not None and own is not self.published.get(launch.key):
            return Choice("the autotuner's cache", own)
        if settings.tries == 1 or len(launch.candidates) == 1:
            everyone = list(launch.candidates.values())
            ranked = self._ranked(launch, "prior", everyone, lambda: best_first(self._prior_scores(launch)))
            best, who, waiting = self._first_usable(launch, ranked), "the prior", None
        else:
            size = self._races.size_of(launch)
            self._races.advance(launch, size, is_new_key, is_new_key and _is_called_once_for_each_size())
            best = self._first_usable(launch, self._races.ranked(launch, size))
            who = "a race" if best and best.label in size.times else "the prior"
            waiting = None if size.is_settled else size
        # If all fail, Triton launches the first, which raises its error.
        best = best or next(iter(launch.candidates.values()))
        return Choice(who, best.config, best, waiting)

    def _first_usable(self, launch: Launch, ranked: list[Candidate]) -> Candidate | None:
        return next((each for each in ranked if self._binaries.has(each) or self._binaries.build(launch, [each])), None)

    def _ranked(
        self, launch: Launch, judge: str, candidates: list[Candidate], rank: Callable[[], list[str]]
    ) -> list[Candidate]:
        """Features see no more than this key does, so the order in which sizes come changes nothing."""
        each_own = ((each.label, each.grid, *map(as_constant, each.added.values())) for each in candidates)
        key = judge, launch.size_class(3), *each_own
        if key not in self._rankings:
            if len(self._rankings) >= MAX_REMEMBERED:
                self._rankings.clear()
            self._rankings[key] = rank()
        return [launch.candidates[label] for label in self._rankings[key]]

    def _prior_scores(self, launch: Launch) -> dict[str, float]:
        return self._settings.prior.opinions(launch.described, launch.facts(), launch.device)

    def _by_model(self, launch: Launch, model: Model) -> list[Candidate]:
        listed = [launch.candidates[label] for label in model.shortlist(launch.described) if label in launch.candidates]
        if not listed:
            return []
        if not all(self._binaries.has(each) or self._binaries.error_of(each) for each in listed):
            self._binaries.build(launch, listed)  # all at once, so that no later size waits

        def rank() -> list[str]:
            return model.ranked(launch.described, {each.label: each.facts for each in listed}, launch.device)

        return self._ranked(launch, "model", listed, rank)

    def _model_for(self, launch: Launch) -> Model | None:
        if not self._settings.folders:
            return None
        name = model_name(self.source.identity, launch.device)
        if name not in self._models:
            self._models[name] = self._load(name, launch)
        return self._models[name]

    def _load(self, name: str, launch: Launch) -> Model | None:
        file = next((folder / name for folder in self._settings.folders if (folder / name).exists()), None)
        if file is None:
            others = model_name(f"{self.source.identity.rpartition('_')[0]}_{'?' * 12}", {"architecture": "*"})
            if any(any(folder.glob(others)) for folder in self._settings.folders):
                self.account.note("its model is of other source code, or for another architecture")
            return None
        try:
            model = Model(file)
        except InputError as error:
            self.account.note(str(error), warns=True)
            return None
        if model.notes["compiler"] != launch.compiler:
            self.account.note(f"its model was measured with {model.notes['compiler']}")
        return model
