"""Goes through a kernel's source once for a typical program, with shapes in place of values. Nothing is compiled."""

import ast
import contextlib
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from foretune.triton._source import MISSING, Function, helper_of, plain
from foretune.triton._tiles import ElementType, Tally, Tile, Work, as_tile

# For a loop whose bounds are loaded from memory.
GUESSED_ITERATIONS = 8
MAX_DEPTH = 12

_OPERATORS: dict[type, Callable[..., Any]] = {
    getattr(ast, node): getattr(operator, function)
    for node, function in (
        pair.split(":")
        for pair in (
            "Add:add Sub:sub Mult:mul Div:truediv FloorDiv:floordiv Mod:mod LShift:lshift RShift:rshift BitAnd:and_ "
            "BitOr:or_ BitXor:xor Eq:eq NotEq:ne Lt:lt LtE:le Gt:gt GtE:ge Is:is_ IsNot:is_not Not:not_ USub:neg "
            "UAdd:pos Invert:invert Pow:pow"
        ).split()
    )
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "cdiv": lambda x, y: -(-x // y),
    "next_power_of_2": lambda x: 1 << (x - 1).bit_length(),
    "minimum": min,
    "maximum": max,
    "int": int,
    "float": float,
}


class Reading(NamedTuple):
    work: Work
    #: The tensor arguments that it reads and writes. None if the source does not tell.
    read: set[str] | None
    written: set[str] | None


class _Frame:
    def __init__(self, function: Function, variables: dict[str, Any], tally: Tally, depth: int) -> None:
        self.function, self.variables, self.tally, self.depth = function, variables, tally, depth
        self.result: Any = None

    def run(self, statements: list[ast.stmt]) -> bool:
        """Returns whether they surely reach a `return`."""
        for node in statements:
            if isinstance(node, ast.Assign):
                self.assign(node.targets[0], self.value(node.value))
            elif isinstance(node, ast.AnnAssign) and node.value:
                self.assign(node.target, self.value(node.value))
            elif isinstance(node, ast.AugAssign):
                self.assign(node.target, self.operate(node.op, [self.value(node.target), self.value(node.value)]))
            elif isinstance(node, ast.Expr):
                self.value(node.value)
            elif isinstance(node, ast.For | ast.While):
                self.loop(node)
            elif isinstance(node, ast.Return):
                self.result = node.value and self.value(node.value)
                return True
            elif isinstance(node, ast.If):
                if self.branch(node):
                    return True
            elif not isinstance(node, ast.Pass | ast.Assert):
                self.tally.is_sure = False
        return False

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Tuple):
            for i, each in enumerate(target.elts):
                self.assign(each, value[i] if type(value) is tuple else value)
        elif isinstance(target, ast.Name):
            self.variables[target.id] = value
            if isinstance(value, Tile) and value.shape:
                last_uses, work = self.function.last_uses, self.tally.work
                live = sum(
                    tile.elements
                    for name, tile in self.variables.items()
                    if type(tile) is Tile and not tile.origins and last_uses.get(name, 0) >= target.lineno
                )
                work.live = max(work.live, live)

    def branch(self, node: ast.If) -> bool:
        condition = self.value(node.test)
        if not isinstance(condition, Tile):
            return self.run(node.body if condition else node.orelse)
        before, times = dict(self.variables), self.tally.times
        self.tally.times = times / 2 if node.orelse else times
        self.run(node.body)
        taken, self.variables = self.variables, before
        self.run(node.orelse)
        self.tally.times = times
        for name, value in taken.items():
            other = self.variables.get(name, value)
            if other is not value and isinstance(value, Tile | int):
                value = as_tile(value)._replace(origins=as_tile(value).origins | as_tile(other).origins)
            self.variables[name] = value
        return False

    def loop(self, node: ast.For | ast.While) -> None:
        tally, work = self.tally, self.tally.work
        iterations: float = GUESSED_ITERATIONS
        if isinstance(node, ast.For):
            bounds = (
                [as_tile(self.value(each)).estimate for each in node.iter.args]
                if isinstance(node.iter, ast.Call)
                else []
            )
            start, stop, step = ([0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1, None, None])[:3]
            middle = None
            if start is not None and stop is not None and step:
                iterations = max(math.ceil((stop - start) / step), 1)
                middle = start + iterations // 2 * step
            self.assign(node.target, Tile(estimate=middle))
        origins = {name: as_tile(value).origins for name, value in self.variables.items()}
        times, loaded, dots, inner = tally.times, work.load_bytes, work.dots, work.iterations
        tally.times *= iterations
        self.run(node.body)
        if work.iterations == inner:  # only an innermost loop is pipelined
            size = (work.load_bytes - loaded) / tally.times
            if work.dots > dots:
                work.staged_bytes = max(work.staged_bytes, size)
            else:
                work.streamed_bytes = max(work.streamed_bytes, size)
        work.iterations += tally.times
        tally.times = times
        tally.is_sure &= all(as_tile(self.variables[name]).origins == old for name, old in origins.items() if old)

    def operate(self, operation: ast.AST, operands: list[Any]) -> Any:
        function = _OPERATORS.get(type(operation))
        if function and (isinstance(operation, ast.Is | ast.IsNot) or not any(type(x) is Tile for x in operands)):
            if not any(type(x) is ElementType for x in operands):
                with contextlib.suppress(ArithmeticError, TypeError):
                    return function(*operands)
        by_one = isinstance(operation, ast.Mult) and any(as_tile(each).estimate == 1 for each in operands)
        return self.tally.combine(operands, function, by_one or isinstance(operation, ast.Add | ast.Sub | ast.Mod))

    def value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            found = self.variables[node.id] if node.id in self.variables else self.function.look_up(node.id)
            return Tile() if found is MISSING else found
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.BinOp):
            return self.operate(node.op, [self.value(node.left), self.value(node.right)])
        if isinstance(node, ast.Call):
            return self.call(node)
        if isinstance(node, ast.Subscript):
            return self.subscript(self.value(node.value), node.slice)
        if isinstance(node, ast.Attribute):
            return self.attribute(self.value(node.value), node.attr)
        if isinstance(node, ast.Tuple | ast.List):
            return tuple(map(self.value, node.elts))
        if isinstance(node, ast.Compare):
            return self.operate(node.ops[0], [self.value(node.left), self.value(node.comparators[0])])
        if isinstance(node, ast.UnaryOp):
            return self.operate(node.op, [self.value(node.operand)])
        if isinstance(node, ast.BoolOp):
            unknown = []
            for value in map(self.value, node.values):
                if isinstance(value, Tile):
                    unknown.append(value)
                elif bool(value) == isinstance(node.op, ast.Or):
                    return value
            return self.tally.combine(unknown) if unknown else value
        if isinstance(node, ast.IfExp):
            condition = self.value(node.test)
            if isinstance(condition, Tile):
                return self.tally.combine([self.value(node.body), self.value(node.orelse)], max, True)
            return self.value(node.body if condition else node.orelse)
        self.tally.is_sure &= isinstance(node, ast.JoinedStr)
        return Tile()

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Tile):
            known = {"T": owner._replace(shape=owner.shape[::-1]), "shape": owner.shape, "block_shape": owner.shape}
            return ElementType(owner.bits) if name in ("dtype", "type") else known.get(name, owner)
        return owner if type(owner) is ElementType or name == "value" else plain(getattr(owner, name, Tile()))

    def subscript(self, owner: Any, index: ast.expr) -> Any:
        if isinstance(owner, Tile):
            sizes = iter(owner.shape)
            axes = index.elts if isinstance(index, ast.Tuple) else [index]
            shape = [next(sizes, 1) if isinstance(axis, ast.Slice) else 1 for axis in axes]
            return owner._replace(shape=(*shape, *sizes))
        position = self.value(index)
        if type(owner) is tuple:
            return owner[position] if isinstance(position, int) else self.tally.combine(list(owner))
        return Tile()

    def call(self, node: ast.Call) -> Any:
        arguments = [self.value(each) for each in node.args]
        keywords = {each.arg or "": self.value(each.value) for each in node.keywords}
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
            if isinstance(owner, Tile):
                return self.tally.apply(name, [owner, *arguments], keywords)
            callee = getattr(owner, name, None)
        else:
            callee = self.value(node.func)
            name = getattr(callee, "__name__", "")
        if (helper := helper_of(callee)) and self.depth < MAX_DEPTH:
            variables = {key: plain(value) for key, value in helper.defaults.items()}
            variables |= dict(zip(helper.parameters, arguments, strict=False)) | keywords
            frame = _Frame(helper, variables, self.tally, self.depth + 1)
            frame.run(helper.tree.body)
            return frame.result
        if function := (callee if callee is min or callee is max else _ON_NUMBERS.get(name)):
            operands = [*arguments, *keywords.values()]
            if all(isinstance(each, int | float | str) for each in operands):
                return function(*operands)
            return self.tally.combine(operands, function, True)
        return self.tally.apply(name, arguments, keywords)


def read(function: Function, arguments: Mapping[str, Any], grid: tuple[int, ...]) -> Reading:
    """`arguments` are constants and tiles. Of source that it cannot follow, the work so far is returned."""
    tally = Tally(grid)
    try:
        _Frame(function, dict(arguments), tally, 0).run(function.tree.body)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        tally.is_sure = False
    return Reading(tally.work, *((tally.read, tally.written) if tally.is_sure else (None, None)))
