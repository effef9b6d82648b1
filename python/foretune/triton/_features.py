"""The inputs of the prior and of a kernel's own model. Sizes enter as base-2 logarithms."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from foretune.triton._arguments import bits_of, rounded_up
from foretune.triton._estimate import MAX_REGISTERS, Estimate, estimate, occupancy_of
from foretune.triton._tiles import Work

#: A model of other features than these is not used.
VERSION = 1
ESTIMATE = "estimate"
Features = dict[str, float]
_COMPARED = ("warps", "stages", "programs", "tile", "tile_per_thread", "live_per_thread", "traffic", "all_flops")


def log(number: float) -> float:
    return math.log2(1 + max(number, 0))


def bytes_of(call: Mapping[str, Any]) -> int:
    return sum(rounded_up(math.prod(sizes)) * bits_of(name) // 8 for name, *sizes in call["tensors"].values())


def _of_candidate(facts: Mapping[str, Any], tensor_bytes: int, device: Mapping[str, Any]) -> Features:
    work = Work(*facts["work"])
    held = occupancy_of(work, facts, device)
    warps, stages, programs, resident, turns, uses_warpgroups = held
    threads, waves, moved = held.threads, held.waves, work.moved_bytes
    per_multiprocessor = programs / device["multiprocessors"]
    registers = min(device["registers_per_multiprocessor"] / threads, MAX_REGISTERS)
    total_us, *parts_us = estimate(work, held, tensor_bytes)
    return {
        ESTIMATE: math.log2(total_us),
        **{f"part of {name}": part / total_us for name, part in zip(Estimate._fields[1:], parts_us, strict=True)},
        "warps": math.log2(warps),
        "has_4_warps": warps == 4,
        "has_8_warps": warps == 8,
        "stages": stages,
        "is_pipelined": stages > 1 and work.staged_bytes > 0,
        "stages_in_use": stages if work.staged_bytes else 0,
        "stages_over_iterations": min(stages / max(work.iterations, 1), 2) if work.staged_bytes else 0,
        "clusters": math.log2(facts["options"].get("num_ctas", 1)),
        "programs": log(per_multiprocessor),
        "filling": per_multiprocessor / turns,
        "warps_in_flight": log(min(per_multiprocessor, resident) * warps),
        "resident": log(resident),
        "waves": log(waves),
        "tile": log(work.largest_tile),
        "tile_per_thread": log(work.largest_tile / threads),
        "idle_threads": log(threads / max(work.largest_tile, 1)),
        "live_per_thread": log(work.live / threads),
        "spill": log((work.live / threads - 128) / 64),
        "register_pressure": min(work.live / threads / registers, 3),
        "sums_in_registers": min(work.dot_m * work.dot_n / threads / registers, 2),
        "shared": min(work.staged_bytes * stages / device["shared_bytes_per_block"], 2),
        "streamed_per_thread": log(work.streamed_bytes / threads),
        "bytes_per_access": log(moved / max(work.accesses, 1) / threads),
        "contiguity": work.contiguity / max(moved, 1),
        "traffic": log(moved * turns / 4096),
        "reuse": log(moved * programs / max(tensor_bytes, 1)),
        "atomics": log(work.atomic_bytes * turns / 4096),
        "all_flops": log(work.flops * turns / 1e5),
        "intensity": log(work.flops / max(moved, 1)),
        "has_dot": work.dots > 0,
        "dot_m": log(work.dot_m),
        "dot_n": log(work.dot_n),
        "dot_k": log(work.dot_k),
        "dot_bits": log(work.dot_bits),
        "dot_per_warp": log(work.dot_m * work.dot_n / warps / 128),
        "rows_per_warp": log(work.dot_m / warps),
        "uses_warpgroups": uses_warpgroups,
        "warps_beyond_rows": max(math.log2(16 * warps / max(work.dot_m, 16)), 0) if work.dots else 0,
        "is_unpipelined": stages == 1 and work.staged_bytes > 0,
        "iterations": log(work.iterations),
        "chain": log((work.accesses + work.dots + work.reductions) * waves),
        "arithmetic": log(work.arithmetic / max(moved, 1)),
        "reduced": log(4 * work.reduced / max(moved, 1)),
        "reductions": log(work.reductions),
        "scanned": log(4 * work.scanned / max(moved, 1)),
        "bytes": log(tensor_bytes / 2**20),
    }


def for_prior(
    call: Mapping[str, Any], candidates: Sequence[Mapping[str, Any]], device: Mapping[str, Any]
) -> list[Features]:
    """Nothing here names an argument, so it means the same for every kernel."""
    rows = [_of_candidate(facts, bytes_of(call), device) for facts in candidates]
    for name in _COMPARED:
        mean = sum(row[name] for row in rows) / len(rows)
        for row in rows:
            row[f"{name} against the others"] = row[name] - mean
    least = min(row[ESTIMATE] for row in rows)
    for row in rows:
        row["estimate over the least"] = min(row[ESTIMATE] - least, 2)
    return rows


def for_model(call: Mapping[str, Any], label: str, facts: Mapping[str, Any], device: Mapping[str, Any]) -> Features:
    row = _of_candidate(facts, bytes_of(call), device) | {f"config {label}": 1.0}
    row |= {f"size {name}": log(rounded_up(size)) for name, size in call["sizes"].items()}
    row |= {f"type {name}={tensor[0]}": 1 for name, tensor in call["tensors"].items()}
    for name, value in (call["constants"] | facts["options"]).items():
        row |= {f"constant {name}={value}": 1} if isinstance(value, str) else {f"constant {name}": log(value)}
    return row
