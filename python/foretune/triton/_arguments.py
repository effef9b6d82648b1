"""The arguments of a launch, reduced to what can bear on its speed."""

import copy
import math
import numbers
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from foretune.triton._source import Source, plain
from foretune.triton._tiles import Tile

# Integers that change from one launch to the next, and say nothing about its size.
COUNTER = re.compile(r"seed|philox|rng|step$|offset$", re.IGNORECASE)


def rounded_up(size: int, bits: int = 3) -> int:
    """To so many significant bits. With 3 there are four values in each doubling."""
    shift = max(abs(size).bit_length() - bits, 0)
    return -(-size >> shift) << shift


def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def bits_of(name: str) -> int:
    digits = re.search(r"\d+", name)
    return int(digits[0]) if digits else 8


def is_tensor(value: Any) -> bool:
    return hasattr(value, "data_ptr") and hasattr(value, "dtype")


def is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def tensors_in(value: Any) -> Iterator[Any]:
    if is_tensor(value):
        yield value
    elif is_descriptor(value):
        yield from tensors_in(value.base)
    elif isinstance(value, tuple | list):
        for each in value:
            yield from tensors_in(each)


def sizes_of(tensor: Any) -> tuple[int, ...]:
    if hasattr(tensor, "shape"):
        return tuple(tensor.shape)
    return tuple(tensor.size()) if hasattr(tensor, "size") else ()


def as_constant(value: Any) -> int | float | str:
    """The same in every process, and fit for JSON."""
    value = plain(value)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value + 0
    if isinstance(value, tuple | list):
        return f"({','.join(str(as_constant(each)) for each in value)})"
    return "none" if value is None else re.sub(" at 0x[0-9a-f]+", "", type_name(getattr(value, "__name__", value)))


def as_read(name: str, value: Any) -> Any:
    """What the reader of the source gets for an argument that is no constant."""
    value = plain(value)
    if is_tensor(value):
        return Tile((), bits_of(type_name(value.dtype)), frozenset([name]))
    if is_descriptor(value):
        return as_read(name, value.base)._replace(shape=tuple(value.block_shape), run=value.block_shape[-1])
    if isinstance(value, tuple | list):
        return tuple(as_read(name, each) for each in value)
    if isinstance(value, int | float):
        return Tile(estimate=rounded_up(value) if isinstance(value, int) and not COUNTER.search(name) else None)
    return value


def _other(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(_READERS[type(each)](each) for each in value)
    tensor = next(tensors_in(value), None)
    if tensor is not None:
        return tensor.dtype, sizes_of(tensor)
    return float if isinstance(value, numbers.Real) and not hasattr(value, "__index__") else as_constant(value)


class _Readers(dict[type, Callable[[Any], Any]]):
    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        is_torch = any((each.__module__, each.__name__) == ("torch", "Tensor") for each in kind.__mro__)
        is_word = kind is str or kind.__name__ == "dtype"
        self[kind] = operator.attrgetter("dtype", "shape") if is_torch else str if is_word else _other
        return self[kind]


_READERS = _Readers({int: int, bool: bool, float: type, type(None): type, object: type})


def signature_function(source: Source, keys: list[str]) -> Callable[..., Any]:
    """Takes a launch's arguments, and returns what tells it from launches of other sizes and types.

    It runs at every launch. Python binds arguments several times faster than a loop can, so it is written out.
    """
    terms = []
    for name in source.function.parameters:
        if name in keys or name in source.constants:
            terms.append(f"{name} if _type({name}) is _float else _read[_type({name})]({name})")
        elif COUNTER.search(name):
            terms.append(f"_type({name}) if _type({name}) is _int else _read[_type({name})]({name})")
        else:
            terms.append(f"_read[_type({name})]({name})")
    parameters = "".join(f"{name}=_absent, " for name in source.function.parameters)
    scope = {"_read": _READERS, "_type": type, "_float": float, "_int": int, "_absent": object()}
    return eval(f"lambda {parameters}*_more, **_options: ({''.join(f'({term}), ' for term in terms)})", scope)  # type: ignore[no-any-return]


def shaped_by(hook: Callable[..., Any], values: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Copies of the descriptors, with the blocks that a `pre_hook` gives them. It gets no memory to write to."""

    def hollow(value: Any) -> Any:
        if is_descriptor(value):
            value = copy.copy(value)
            value.base, value.block_shape = hollow(value.base), list(value.block_shape)
        return value.new_empty(value.shape, device="meta") if hasattr(value, "new_empty") else value

    copies = {name: hollow(value) for name, value in values.items()}
    hook(copies | options)
    shaped = {name: value for name, value in copies.items() if is_descriptor(value)}
    for name, descriptor in shaped.items():
        descriptor.base = values[name].base
    return shaped
