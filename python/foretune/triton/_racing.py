"""With more than one try: the prior's best few are timed, for each range of sizes."""

import itertools
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from foretune.triton._buffers import preserved, written_by
from foretune.triton._compiling import Binaries, is_compiling
from foretune.triton._launch import Candidate, Launch
from foretune.triton._portfolio import spread
from foretune.triton._summary import Account
from foretune.triton._timing import is_capturing, timer_for

#: A size is worth more binaries and a race after so many launches. It then asks as often whether they have come.
LAUNCHES_PER_LOOK = 8
# How much of the prior's error at the nearest raced size is expected at another.
CARRIED_ERROR = 0.75
MAX_BINARIES = 8
# Beside those at hand, a binary is compiled only if it is expected to gain this much.
MIN_GAIN = 0.01
MAX_SAVED_BYTES = 2 << 30


@dataclass
class Size:
    """The launches of one variant whose sizes round up to the same powers of two."""

    variant: object
    #: The logarithms of its sizes.
    place: list[int]
    prior: dict[str, float]
    #: Of its last race.
    times: dict[str, float] = field(default_factory=dict)
    #: What is being compiled for it. None until that has been decided.
    awaited: list[str] | None = None
    launches: int = 0
    is_settled: bool = False

    def errors(self) -> dict[str, float]:
        """How much better than the prior expected each was in the race."""
        errors = {label: -math.log(max(time, 1e-9)) - self.prior[label] for label, time in self.times.items()}
        return {label: error - statistics.fmean(errors.values()) for label, error in errors.items()}


class Races:
    def __init__(
        self, tries: int, score: Callable[[Launch], dict[str, float]], binaries: Binaries, account: Account
    ) -> None:
        self._tries, self._score, self._binaries, self._account = tries, score, binaries, account
        self._sizes: dict[object, Size] = {}

    def size_of(self, launch: Launch) -> Size:
        variant, sizes = launch.size_class(1)
        key = variant, sizes, launch.alignments, *launch.candidates
        if key not in self._sizes:
            self._sizes[key] = Size(variant, [size.bit_length() for size in sizes], self._score(launch))
        return self._sizes[key]

    def _nearest_raced(self, size: Size) -> Size | None:
        raced = (each for each in self._sizes.values() if each.times and each.variant == size.variant)
        return min(
            raced, key=lambda x: sum(abs(a - b) for a, b in zip(x.place, size.place, strict=False)), default=None
        )

    def ranked(self, launch: Launch, size: Size) -> list[Candidate]:
        """Those at hand come first. Among them a race on this size decides, and otherwise the corrected prior."""
        errors = nearest.errors() if (nearest := self._nearest_raced(size)) else {}
        expected = {label: x + CARRIED_ERROR * errors.get(label, 0) for label, x in size.prior.items()}
        labels = sorted(expected, key=lambda label: (size.times.get(label, math.inf), -expected[label]))
        usable = [each for label in labels if not self._binaries.error_of(each := launch.candidates[label])]
        return sorted(usable, key=lambda each: not self._binaries.has(each))

    def advance(self, launch: Launch, size: Size, is_new_key: bool, is_last_chance: bool) -> None:
        """Only a variant's first race waits for the compiler, and one for a caller that will not ask again."""
        if size.is_settled or is_capturing():
            return
        size.launches += 1
        self._binaries.take_in(launch)
        if is_new_key and (is_last_chance or self._nearest_raced(size) is None):
            return self._race_the_best(launch, size)
        if is_new_key and size.awaited is None:  # Triton would search here
            self._race_again(launch, size, self.ranked(launch, size)[: self._tries + 1], True)
            self._ask_for_more(launch, size)
            size.is_settled = not size.awaited
        elif size.launches >= LAUNCHES_PER_LOOK:
            if size.awaited is None:
                self._ask_for_more(launch, size)
            # Compilers take turns at the interpreter lock, which would draw a race out.
            if not is_compiling():
                self._binaries.take_in(launch)
                labels = [each.label for each in self.ranked(launch, size)[: 1 if size.times else self._tries]]
                labels += size.awaited or ()
                self._race_again(launch, size, [launch.candidates[label] for label in dict.fromkeys(labels)], False)
                size.is_settled = True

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
        size.times, size.is_settled = times, True

    def _ask_for_more(self, launch: Launch, size: Size) -> None:
        """Those that promise more than the binaries at hand are compiled in the background."""
        ranked = self.ranked(launch, size)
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
                size.times = self._time(launch, contenders)

    def _time(self, launch: Launch, candidates: list[Candidate]) -> dict[str, float]:
        with timer_for(launch) as time_us:
            times = {each.label: time_us(each.config) for each in candidates}
        self._account.summary.timings += len(times)
        for each in candidates:
            if not times[each.label] < math.inf:
                self._binaries.refuse(each.binary, "OutOfResources")
                del times[each.label]
        return times
