"""Replaces the search of Triton's autotuner. [The guide](triton.md) says how."""

from foretune.triton._summary import KernelSummary, Summary
from foretune.triton._switch import disable, enable, learning, summary
from foretune.triton._wrappers import Kernel, predicted, record

__all__ = ["Kernel", "KernelSummary", "Summary", "disable", "enable", "learning", "predicted", "record", "summary"]
