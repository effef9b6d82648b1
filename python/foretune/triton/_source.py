"""What a kernel's source says about it, whatever the call."""

import ast
import builtins
import functools
import hashlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import Any

MISSING = object()
# A kernel that uses these may write through addresses that it loads, or wait for another GPU.
_REACHES_OUT = re.compile(r"pointer_type|atomic_cas|atomic_xchg|inline_asm|extern_elementwise|volatile|shmem")


def is_a(value: Any, class_name: str) -> bool:
    return any(each.__name__ == class_name for each in type(value).__mro__)


def plain(value: Any) -> Any:
    return value.value if type(value).__name__ == "constexpr" else value


def layers_of(kernel: Any) -> Iterator[Any]:
    """A kernel's decorators from the outside in, ending with that of @triton.jit."""
    while not inspect.isfunction(kernel):
        yield kernel
        kernel = kernel.fn


def helper_of(value: Any) -> "Function | None":
    """The function behind a @triton.jit that is not Triton's own."""
    if not (is_a(value, "KernelInterface") or is_a(value, "InterpretedFunction")):
        return None
    function = list(layers_of(value))[-1].fn
    return None if (function.__module__ or "").startswith("triton.") else function_of(function)


class Function:
    """A parsed @triton.jit function."""

    def __init__(self, function: Any) -> None:
        tree = ast.parse(f"if 1:\n{textwrap.indent(inspect.getsource(function), ' ')}")
        self.tree = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        self.tree.decorator_list = []
        if ast.get_docstring(self.tree) is not None:
            self.tree.body[0] = ast.copy_location(ast.Pass(), self.tree.body[0])
        self.parameters = inspect.signature(function).parameters
        self.defaults = {name: each.default for name, each in self.parameters.items() if each.default is not each.empty}
        self._scopes = (inspect.getclosurevars(function).nonlocals, function.__globals__, vars(builtins))

    def look_up(self, name: str) -> Any:
        return next((plain(scope[name]) for scope in self._scopes if name in scope), MISSING)

    @functools.cached_property
    def last_uses(self) -> dict[str, int]:
        """The line after which each variable is dead. One from before a loop that uses it lives to the loop's end."""
        first: dict[str, int] = {}
        last: dict[str, int] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name):
                first[node.id] = min(first.get(node.id, node.lineno), node.lineno)
                last[node.id] = max(last.get(node.id, 0), node.lineno)
        for loop in ast.walk(self.tree):
            if isinstance(loop, ast.For | ast.While):
                for node in ast.walk(loop):
                    if isinstance(node, ast.Name) and first[node.id] < loop.lineno:
                        last[node.id] = max(last[node.id], loop.end_lineno or 0)
        return last

    def mentioned(self) -> Iterator[tuple[str, Any]]:
        """What it names from outside itself."""
        names = (node for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        own = {*self.parameters, *(node.id for node in names if isinstance(node.ctx, ast.Store))}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name) and node.id not in own:
                yield node.id, self.look_up(node.id)
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                module = self.look_up(node.value.id)
                if isinstance(module, ModuleType) and module.__name__.partition(".")[0] != "triton":
                    yield node.attr, plain(vars(module).get(node.attr))


function_of = functools.lru_cache(maxsize=4096)(Function)


class Source:
    """An autotuned kernel with the helpers that it calls."""

    def __init__(self, autotuner: Any) -> None:
        self.function = function_of(autotuner.base_fn)
        self.name: str = autotuner.base_fn.__name__
        self.module: str = autotuner.base_fn.__module__ or ""
        parameters = self.function.parameters
        self.constants = {name for name, each in parameters.items() if "constexpr" in str(each.annotation)}
        jit = list(layers_of(autotuner))[-1]
        given = getattr(jit, "kwargs", vars(jit))  # the interpreter keeps the decorator's keywords apart
        exempt = [*(given.get("do_not_specialize") or ()), *(given.get("do_not_specialize_on_alignment") or ())]
        self.unspecialised = {name for i, name in enumerate(parameters) if i in exempt or name in exempt}

        functions, texts = [self.function], []
        for function in functions:
            texts.append(ast.unparse(function.tree))
            for name, value in function.mentioned():
                if (helper := helper_of(value)) and helper not in functions:
                    functions.append(helper)
                elif isinstance(value, int | float | str):
                    texts.append(f"{name} = {value!r}")
        text = "\n".join(texts)
        #: Comments, layout, line numbers and the version of Triton leave it as it is.
        self.fingerprint = hashlib.sha256(text.encode()).hexdigest()[:12]
        self.reaches_out = _REACHES_OUT.search(text) is not None
        self.writes_elsewhere = "pointer_type" in text

    @property
    def identity(self) -> str:
        return f"{re.sub(r'[^A-Za-z0-9_]', '_', self.name)[:50]}_{self.fingerprint}"
