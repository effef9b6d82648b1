"""Who chose what."""

import warnings
from collections import Counter
from dataclasses import dataclass, field

# What triton.testing.do_bench spends on a configuration, unless it is told otherwise.
SEARCH_SECONDS_PER_CONFIG = 0.125


@dataclass
class KernelSummary:
    """What became of one autotuned kernel.

    `choices` counts the sizes for each pair of who chose and which configuration. `spent_seconds` went into choosing,
    compiling and timing. `saved_seconds` is an estimate of how much longer Triton's searches would have taken.
    """

    kernel: str
    choices: Counter[tuple[str, str]] = field(default_factory=Counter)
    binaries: int = 0
    timings: int = 0
    spent_seconds: float = 0
    saved_seconds: float = 0
    notes: list[str] = field(default_factory=list)


@dataclass
class Summary:
    """Print it for a table."""

    kernels: list[KernelSummary]
    notes: list[str]

    def __str__(self) -> str:
        lines = []
        for each in self.kernels:
            lines.append(
                f"{each.kernel}: {each.binaries} compiled, {each.timings} timed, {each.spent_seconds:.1f} s spent, "
                f"about {each.saved_seconds:.1f} s saved"
            )
            for (who, config), count in each.choices.most_common():
                lines.append(f"  {who} chose {config} for {count} size{'s' * (count > 1)}")
            lines += [f"  note: {note}" for note in each.notes]
        saved = sum(each.saved_seconds for each in self.kernels)
        lines.append(f"{len(self.kernels)} kernel{'s' * (len(self.kernels) != 1)}, about {saved:.1f} s saved")
        return "\n".join(lines + [f"note: {note}" for note in self.notes])


class Account:
    """What a search would have cost, beside what was spent."""

    def __init__(self, kernel: str) -> None:
        self.summary = KernelSummary(kernel)
        self.compile_seconds: list[float] = []
        self._searched = self._compiled = 0

    def note(self, text: str, warns: bool = False) -> None:
        if text not in self.summary.notes:
            self.summary.notes.append(text)
            if warns:
                warnings.warn(f"{self.summary.kernel}: {text}", stacklevel=2)

    def skip_search(self, configs: int, needs_compiling: bool) -> None:
        self._searched += configs
        self._compiled += configs * needs_compiling

    def spend(self, seconds: float) -> None:
        self.summary.spent_seconds += seconds
        search = self._searched * SEARCH_SECONDS_PER_CONFIG + self._compiled * min(self.compile_seconds, default=0)
        self.summary.saved_seconds = search - self.summary.spent_seconds if self._searched else 0
