"""With more than one try: the prior's best few are timed, at first for each variant and later for each busy size."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from foretune.triton._buffers import preserved, written_by
from foretune.triton._compiling import Binaries
from foretune.triton._launch import Candidate, Launch
from foretune.triton._summary import Account
from foretune.triton._timing import is_capturing, timer_for

#: A size is worth a race once it has been launched this often.
BUSY_LAUNCHES = 20
MAX_BINARIES = 8
# Once `tries` binaries are at hand, another is compiled only if the prior expects it to beat them by this much.
MIN_GAIN = 0.03
MAX_SAVED_BYTES = 2 << 30


@dataclass
class Size:
    """The launches of one variant whose sizes round up to the same powers of two."""

    prior: dict[str, float]
    #: Best first.
    timed: list[str]
    launches: int = 0
    is_settled: bool = False


class Races:
    def __init__(
        self, tries: int, score: Callable[[Launch], dict[str, float]], binaries: Binaries, account: Account
    ) -> None:
        self._tries, self._score, self._binaries, self._account = tries, score, binaries, account
        self._sizes: dict[object, Size] = {}
        # By variant and configuration: how much better than the prior expected it was in each race.
        self._surprises: dict[object, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def size_of(self, launch: Launch) -> Size:
        key = launch.size_class(1), launch.alignments, *launch.candidates
        if key not in self._sizes:
            self._sizes[key] = Size(self._score(launch), [])
        return self._sizes[key]

    def has_raced(self, launch: Launch) -> bool:
        return bool(self._surprises.get(launch.variant))

    def _expected(self, launch: Launch, size: Size) -> dict[str, float]:
        surprises = self._surprises.get(launch.variant, {})
        return {label: x + statistics.fmean(surprises.get(label, [0])) for label, x in size.prior.items()}

    def ranked(self, launch: Launch, size: Size) -> list[Candidate]:
        """Those at hand come first. Among them a race on this size decides, and otherwise the corrected prior."""
        expected = self._expected(launch, size)
        labels = dict.fromkeys([*size.timed, *sorted(expected, key=lambda label: -expected[label])])
        usable = [each for label in labels if not self._binaries.error_of(each := launch.candidates[label])]
        return sorted(usable, key=lambda each: not self._binaries.has(each))

    def race_now(self, launch: Launch, size: Size) -> None:
        """In place of a search of Triton's. A configuration that fails gives its try to the next."""
        waiting = sorted(launch.candidates.values(), key=lambda each: -size.prior[each.label])
        times: dict[str, float] = {}
        while waiting and len(times) < self._tries:
            count = self._tries - len(times)
            batch, waiting = self._binaries.build(launch, waiting[:count]), waiting[count:]
            with preserved(launch, written_by(launch, batch), MAX_SAVED_BYTES):
                times |= self._time(launch, batch)
        self._settle(launch, size, times)

    def improve(self, launch: Launch, size: Size) -> None:
        """For a size that took a binary at hand. It never waits for the compiler, so it may have to be called again."""
        if is_capturing():
            return
        expected, ranked = self._expected(launch, size), self.ranked(launch, size)
        at_hand = [each for each in ranked if self._binaries.has(each)]
        bar = max((expected[each.label] for each in at_hand), default=-math.inf) + MIN_GAIN
        others = enumerate(ranked[len(at_hand) :], len(at_hand))
        wanted = [each for place, each in others if place < self._tries or expected[each.label] > bar]
        wanted = wanted[: max(min(self._tries - 1, MAX_BINARIES - len(at_hand)), 0)]
        self._binaries.start(launch, wanted)
        if not self._binaries.are_ready(wanted):
            return
        contenders = (self._binaries.build(launch, wanted) + at_hand)[: self._tries + 1]
        tuner, times = launch.autotuner, {}
        # Triton would not run the kernel again here, so nothing may show that it was.
        has_hooks = tuner.user_defined_pre_hook or tuner.user_defined_post_hook
        if len(contenders) > 1 and not has_hooks and not launch.source.reaches_out:
            with preserved(launch, written_by(launch, contenders), MAX_SAVED_BYTES) as saved:
                times = self._time(launch, contenders) if saved else {}
        self._settle(launch, size, times)

    def _time(self, launch: Launch, candidates: list[Candidate]) -> dict[str, float]:
        with timer_for(launch) as time_us:
            times = {each.label: time_us(each.config) for each in candidates}
        self._account.summary.timings += len(times)
        for each in candidates:
            if not times[each.label] < math.inf:
                self._binaries.refuse(each.binary, "OutOfResources")
                del times[each.label]
        return times

    def _settle(self, launch: Launch, size: Size, times: dict[str, float]) -> None:
        size.timed, size.is_settled = sorted(times, key=times.__getitem__), True
        errors = {label: -math.log(max(time, 1e-9)) - size.prior[label] for label, time in times.items()}
        for label, error in errors.items():
            self._surprises[launch.variant][label].append(error - statistics.fmean(errors.values()))
