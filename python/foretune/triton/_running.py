"""What takes the place of `Autotuner.run`."""

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from triton.runtime.autotuner import Autotuner

from foretune.triton._choosing import Choice, Chooser, Declined, Settings
from foretune.triton._launch import Launch, run_as_before, searching
from foretune.triton._racing import LAUNCHES_PER_LOOK
from foretune.triton._timing import changed

Run = Callable[..., Any]


class _WouldTime(BaseException):
    """Stops a library's search at its first timing, before it has stored anything."""


class _Launched(BaseException):
    """The library had a configuration of its own, and has launched it."""

    def __init__(self, result: Any) -> None:
        self.result = result


def _would_time(*args: Any, **kwargs: Any) -> None:
    raise _WouldTime


def _cached(launch: Launch, looks_on_disk: bool) -> Any:
    """What an earlier search found, or the library put there."""
    tuner = launch.autotuner
    if looks_on_disk and tuner.cache_results and launch.key not in tuner.cache:
        with contextlib.suppress(_WouldTime):
            tuner.check_disk_cache(launch.key, launch.allowed, _would_time)
    return tuner.cache.get(launch.key)


def _start(tuner: Any, choice: Choice, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    config = tuner.best_config = choice.config
    if config.pre_hook is not None:
        config.pre_hook({**dict(zip(tuner.arg_names, args, strict=False)), **kwargs, **choice.options})
    return tuner.fn.run(*args, **kwargs, **choice.options)


class Patch:
    """While it is applied, every autotuner's launches go through a `Chooser`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._choosers: weakref.WeakKeyDictionary[Any, Chooser | None] = weakref.WeakKeyDictionary()
        self._originals: dict[type, Run] = {}

    def apply(self) -> None:
        def on_subclass(subclass: type, /, **keywords: Any) -> None:
            super(Autotuner, subclass).__init_subclass__(**keywords)  # type: ignore[misc]
            self._replace(subclass, False)

        classes = [Autotuner]
        for each in classes:
            self._replace(each, each is Autotuner)
            classes += each.__subclasses__()
        Autotuner.__init_subclass__ = classmethod(on_subclass)

    def undo(self) -> None:
        for tuner, chooser in list(self._choosers.items()):
            while chooser and chooser.published:
                key, config = chooser.published.popitem()
                if tuner.cache.get(key) is config:
                    del tuner.cache[key]
        del Autotuner.__init_subclass__
        while self._originals:
            owner, original = self._originals.popitem()
            setattr(owner, "run", original)  # noqa: B010

    def _replace(self, owner: type, is_tritons: bool) -> None:
        original = vars(owner).get("run")
        names = getattr(getattr(original, "__code__", None), "co_names", ())
        # A subclass that ends in Triton's own `run` needs nothing more.
        if original is None or owner in self._originals or (not is_tritons and "super" in names):
            return
        run = self._tritons_run(original) if is_tritons else self._librarys_run(original)
        # After a graph break, torch.compile would otherwise trace the choosing.
        frames = torch._C._dynamo.eval_frame
        frames.set_code_exec_strategy(run.__code__, frames._FrameExecStrategy(*[frames._FrameAction.SKIP] * 2))
        self._originals[owner] = original
        setattr(owner, "run", functools.wraps(original)(run))  # noqa: B010

    def _chooser_of(self, tuner: Any) -> Chooser | None:
        if tuner not in self._choosers:
            try:
                self._choosers.setdefault(tuner, Chooser(tuner, self.settings))
            except (AttributeError, OSError, SyntaxError, TypeError):  # its source is gone, or it is no kernel
                self._choosers[tuner] = None
        return self._choosers[tuner]

    def _tritons_run(self, original: Run) -> Run:
        choosers = self._choosers

        def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            if len(tuner.configs) < 2 and (config := tuner.configs[0]).pre_hook is None:
                tuner.best_config = config
                return tuner.fn.run(*args, **kwargs, **config.all_kwargs())
            if len(tuner.configs) < 2 or kwargs.get("warmup") or searching.get() is tuner:
                return original(tuner, *args, **kwargs)
            chooser = choosers.get(tuner) or self._chooser_of(tuner)
            if chooser is None:
                return original(tuner, *args, **kwargs)
            return _run(chooser, tuner, args, kwargs, original, _start, _cached)

        return run

    def _librarys_run(self, original: Run) -> Run:
        """A subclass with a search of its own still does the launching, and is shown only the chosen configuration."""

        def start(tuner: Any, choice: Choice, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            with changed(tuner, configs=[choice.config]):
                return run_as_before(original, tuner, args, kwargs)

        def launch_its_own(launch: Launch, looks_on_disk: bool) -> None:
            with changed(launch.autotuner, _bench=_would_time), contextlib.suppress(_WouldTime):
                raise _Launched(run_as_before(original, launch.autotuner, launch.args, launch.kwargs))

        def run(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            chooser = None if searching.get() is tuner or kwargs.get("warmup") else self._chooser_of(tuner)
            if chooser is None:
                return original(tuner, *args, **kwargs)
            with chooser.lock:
                if len(tuner.configs) < 2:
                    return original(tuner, *args, **kwargs)
                return _run(chooser, tuner, args, kwargs, original, start, launch_its_own)

        return run


def _run(
    chooser: Chooser, tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any], original: Run, start: Run, own: Run
) -> Any:
    signature = chooser.signature_of(*args, **kwargs)
    choice = chooser.remembered.get(signature)
    if choice is not None and (size := choice.size) is not None:
        size.launches += 1
        if size.is_settled or size.launches % LAUNCHES_PER_LOOK == 0:
            choice = None
    if choice is not None:
        try:
            return start(tuner, choice, args, kwargs)
        except Exception as error:
            if not chooser.refuse(Launch(tuner, chooser.source, args, kwargs), choice, error):
                raise
    with chooser.lock:
        try:
            return _run_new(chooser, signature, Launch(tuner, chooser.source, args, kwargs), original, start, own)
        finally:
            tuner.nargs = None


def _run_new(chooser: Chooser, signature: object, launch: Launch, original: Run, start: Run, own: Run) -> Any:
    tuner = launch.autotuner
    while True:
        try:
            choice = chooser.choose(launch, own)
        except _Launched as launched:
            who, result = "the library", launched.result
            break
        except Declined as reason:
            chooser.account.note(str(reason))
        else:
            try:
                result = start(tuner, choice, launch.args, launch.kwargs)
            except Exception as error:
                if chooser.refuse(launch, choice, error):
                    continue
                raise
            chooser.remember(signature, choice)
            if start is _start and launch.key not in tuner.cache:
                tuner.cache[launch.key] = chooser.published[launch.key] = choice.config
            return result
        who, result = "Triton's search", run_as_before(original, tuner, launch.args, launch.kwargs)
        break
    if (config := getattr(tuner, "best_config", None)) is not None:
        chooser.remember(signature, Choice(who, config))
    return result
