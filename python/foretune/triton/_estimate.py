"""A roofline with latencies. Unlike a network, it stays sensible for a kernel that is like none that was measured."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from foretune.triton._tiles import Work

MAX_REGISTERS = 255


class Costs(NamedTuple):
    """`triton_prior.py costs` fits them to the training sweeps. Times are in µs, and rates are for each µs."""

    launch: float = 5.3
    program: float = 0.075
    wave: float = 0.29
    #: Of an iteration with a product and one stage, and of one without a product.
    staged_iteration: float = 0.44
    iteration: float = 0.061
    access: float = 0.02
    dot: float = 0.03
    reduction: float = 0.096
    gpu_bytes: float = 1.5e6
    #: This rate and the next ones are those of one multiprocessor.
    multiprocessor_bytes: float = 9.8e4
    warpgroup_flops: float = 6.2e6
    warp_flops: float = 1.3e6
    operand_bytes: float = 2.1e5
    arithmetic: float = 2.0e5
    #: In units of arithmetic, for each element.
    reduced: float = 8.6
    scanned: float = 3.6
    #: Contiguous bytes, and warps in flight, that reach half of their rate.
    half_rate_bytes: float = 34
    half_rate_warps: float = 9.9
    #: The power of the norm that joins the four times: 1 would add them, and infinity would take the longest.
    overlap: float = 1.3


class Occupancy(NamedTuple):
    warps: int
    stages: int
    programs: int
    #: How many programs a multiprocessor holds at once, and how many it runs in all.
    resident: int
    turns: int
    uses_warpgroups: bool

    @property
    def threads(self) -> int:
        return 32 * self.warps

    @property
    def waves(self) -> int:
        return math.ceil(self.turns / self.resident)


def occupancy_of(work: Work, facts: Mapping[str, Any], device: Mapping[str, Any]) -> Occupancy:
    options = facts["options"]
    warps, stages = options.get("num_warps", 4), options.get("num_stages", 3)
    threads, programs = 32 * warps, max(math.prod(facts["grid"]), 1)
    registers = min(32 + work.live / threads, options.get("maxnreg", MAX_REGISTERS))
    resident = min(
        device["registers_per_multiprocessor"] // (registers * threads),
        device["shared_bytes_per_multiprocessor"] // max(work.staged_bytes * stages, 1),
        device["threads_per_multiprocessor"] // threads,
        device["blocks_per_multiprocessor"],
    )
    uses_warpgroups = device["architecture"] >= 90 and work.dot_m >= 64 and warps % 4 == 0
    turns = math.ceil(programs / device["multiprocessors"])
    return Occupancy(warps, stages, programs, max(int(resident), 1), turns, uses_warpgroups)


class Estimate(NamedTuple):
    total_us: float
    memory_us: float
    products_us: float
    arithmetic_us: float
    latency_us: float


COSTS = Costs()


def estimate(work: Work, held: Occupancy, tensor_bytes: int, costs: Costs = COSTS) -> Estimate:
    in_flight = min(held.turns, held.resident) * held.warps
    moved = work.moved_bytes
    contiguous = 2 ** (work.contiguity / max(moved, 1))
    near = moved * held.turns / costs.multiprocessor_bytes * (1 + costs.half_rate_bytes / contiguous)
    far = min(tensor_bytes, moved * held.programs) / costs.gpu_bytes

    # A warp, or a group of four, reads its operands again for each side of its part of the product.
    side = math.sqrt(max(work.dot_m * work.dot_n / held.warps * (4 if held.uses_warpgroups else 1), 1))
    rate = costs.warpgroup_flops if held.uses_warpgroups else costs.warp_flops
    flops = work.flops * held.turns * work.dot_bits / 16
    products = flops * (1 / rate + 1 / (side * costs.operand_bytes)) * max(4 / in_flight, 1)
    operations = work.arithmetic + costs.reduced * work.reduced + costs.scanned * work.scanned
    arithmetic = operations * held.turns / costs.arithmetic * (1 + costs.half_rate_warps / in_flight)

    iteration = costs.staged_iteration / min(max(held.stages, 1), 4) if work.staged_bytes else costs.iteration
    chain = costs.wave + iteration * work.iterations + costs.access * work.accesses + costs.dot * work.dots
    chain += costs.reduction * work.reductions * math.log2(1 + held.warps)
    latency = held.waves * chain + held.turns * costs.program

    busy = sum(each**costs.overlap for each in (near, far, products + arithmetic, latency)) ** (1 / costs.overlap)
    return Estimate(costs.launch + busy, max(near, far), products, arithmetic, latency)
