"""With more than one try: the prior's best few are timed, for each range of sizes."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from foretune.triton._buffers import preserved, written_by
from foretune.triton._compiling import Binaries
from foretune.triton._launch import Candidate, Launch
from foretune.triton._portfolio import spread
from foretune.triton._summary import Account
from foretune.triton._timing import is_capturing, timer_for

#: A size that waits for binaries asks after so many launches whether they have come.
LAUNCHES_PER_LOOK = 8
MAX_BINARIES = 8
# Beside those at hand, a binary is compiled only if it is expected to gain this much.
MIN_GAIN = 0.01
MAX_SAVED_BYTES = 2 << 30


@dataclass
class Size:
    """The launches of one variant whose sizes round up to the same powers of two."""

    prior: dict[str, float]
    #: Best first.
    timed: list[str] = field(default_factory=list)
    #: What is being compiled for it. None until those at hand have been raced.
    awaited: list[str] | None = None
    launches: int = 0

    @property
    def is_settled(self) -> bool:
        return self.awaited == []


class Races:
    def __init__(
        self, tries: int, score: Callable[[Launch], dict[str, float]], binaries: Binaries, account: Account
    ) -> None:
        self._tries, self._score, self._binaries, self._account = tries, score, binaries, account
        self._sizes: dict[object, Size] = {}
        self._raced_variants: set[object] = set()

    def size_of(self, launch: Launch) -> Size:
        key = launch.size_class(1), launch.alignments, *launch.candidates
        if key not in self._sizes:
            self._sizes[key] = Size(self._score(launch))
        return self._sizes[key]

    def ranked(self, launch: Launch, size: Size) -> list[Candidate]:
        """Those at hand come first. Among them a race on this size decides, and otherwise the prior."""
        labels = dict.fromkeys([*size.timed, *sorted(size.prior, key=lambda label: -size.prior[label])])
        usable = [each for label in labels if not self._binaries.error_of(each := launch.candidates[label])]
        return sorted(usable, key=lambda each: not self._binaries.has(each))

    def advance(self, launch: Launch, size: Size, is_new_key: bool, is_last_chance: bool) -> None:
        """Only a variant's first race waits for the compiler, and one for a caller that will not ask again."""
        if size.is_settled or is_capturing():
            return
        self._binaries.take_in(launch)
        if is_new_key and (is_last_chance or launch.variant not in self._raced_variants):
            self._race_the_best(launch, size)
        elif size.awaited is None:
            self._race_those_at_hand(launch, size, is_new_key)
        elif not any(self._binaries.is_coming(launch.candidates[label]) for label in size.awaited):
            labels = [each.label for each in self.ranked(launch, size)[:1]]
            self._race_again(launch, size, [launch.candidates[x] for x in dict.fromkeys(labels + size.awaited)], False)
            size.awaited = []

    def _race_the_best(self, launch: Launch, size: Size) -> None:
        """In place of a search of Triton's. A configuration that fails gives its try to the next."""
        facts, tried = launch.facts(), set[str]()
        times: dict[str, float] = {}
        while len(times) < self._tries and len(tried) < len(facts):
            left = {label: x for label, x in size.prior.items() if label in times or label not in tried}
            labels = [label for label, _ in itertools.islice(spread(left, facts, times), self._tries - len(times))]
            tried.update(labels)
            batch = self._binaries.build(launch, [launch.candidates[label] for label in labels])
            with preserved(launch, written_by(launch, batch), MAX_SAVED_BYTES):
                times |= self._time(launch, batch)
        size.timed, size.awaited = sorted(times, key=times.__getitem__), []
        self._raced_variants.add(launch.variant)

    def _race_those_at_hand(self, launch: Launch, size: Size, is_new_key: bool) -> None:
        """Others that promise more are compiled in the background."""
        ranked = self.ranked(launch, size)
        self._race_again(launch, size, ranked[: self._tries + 1], is_new_key)
        coming = [each.label for each in ranked if self._binaries.is_coming(each)]
        taken = [each.label for each in ranked if self._binaries.has(each)] + coming
        others = spread({each.label: size.prior[each.label] for each in ranked}, launch.facts(), taken)
        room = min(self._tries - 1 if taken else self._tries, MAX_BINARIES - len(taken))
        wanted = [label for label, gain in itertools.islice(others, max(room, 0)) if gain > MIN_GAIN]
        self._binaries.start(launch, [launch.candidates[label] for label in wanted])
        size.awaited = wanted + coming

    def _race_again(self, launch: Launch, size: Size, candidates: list[Candidate], is_new_key: bool) -> None:
        """Under a key that it knows, Triton would run the kernel only once, so nothing may show that it ran more."""
        tuner, contenders = launch.autotuner, list(filter(self._binaries.has, candidates))
        has_effects = tuner.user_defined_pre_hook or tuner.user_defined_post_hook or launch.source.reaches_out
        if len(contenders) < 2 or (has_effects and not is_new_key):
            return
        with preserved(launch, written_by(launch, contenders), MAX_SAVED_BYTES) as saved:
            if saved or is_new_key:
                times = self._time(launch, contenders)
                size.timed = sorted(times, key=times.__getitem__)

    def _time(self, launch: Launch, candidates: list[Candidate]) -> dict[str, float]:
        with timer_for(launch) as time_us:
            times = {each.label: time_us(each.config) for each in candidates}
        self._account.summary.timings += len(times)
        for each in candidates:
            if not times[each.label] < math.inf:
                self._binaries.refuse(each.binary, "OutOfResources")
                del times[each.label]
        return times
