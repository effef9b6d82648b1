"""The native code that PyTorch calls. Each file of it is compiled on first use, in the background, and then cached."""

import ctypes
import functools
import tempfile
import threading
from pathlib import Path

import torch

from foretune._building import Build, cached, find_compiler
from foretune._native import Error

SOURCES = Path(__file__).with_name("native")
TORCH = Path(torch.__file__).parent
HAS_CUDA = torch.version.cuda is not None


class Extension:
    def __init__(self, name: str) -> None:
        self._source = SOURCES / f"{name}.cpp"
        self._lock = threading.Lock()
        self._builder: threading.Thread | None = None
        self._failure: Error | None = None

    @functools.cached_property
    def path(self) -> Path:
        texts = [each.read_text() for each in (self._source, *sorted(SOURCES.glob("*.hpp")))]
        return cached("extensions", [TORCH / "lib/libtorch_cpu.so"], texts).with_suffix(".so")

    @functools.cached_property
    def library(self) -> ctypes.PyDLL:
        """It must have been built. Calls into it keep the interpreter's lock."""
        return ctypes.PyDLL(str(self.path))

    @property
    def is_started(self) -> bool:
        return self._builder is not None

    def is_built(self, waits: bool = False) -> bool:
        """Starts the build if there is none. Raises Error if it cannot be built."""
        with self._lock:
            if self._builder is None:
                if self.path.exists():
                    return True
                compiler = find_compiler("the native part of foretune.torch")
                self._builder = threading.Thread(target=self._build, args=(compiler,), daemon=True)
                self._builder.start()
        self._builder.join(None if waits else 0)
        if self._failure is not None:
            raise self._failure
        return not self._builder.is_alive()

    def _build(self, compiler: str) -> None:
        # This is a hot path, so it overrides the level of optimisation that keeps a build short.
        flags = ["-O2", "-fPIC", "-DNDEBUG", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
        build = Build(str(self.path), compiler, str(TORCH), [str(self._source)], flags, ["-shared", "-Wl,-z,defs"])
        try:
            with tempfile.TemporaryFile("w+", errors="replace") as log:
                build.start(log.fileno()).wait()
                log.seek(0)
                messages = log.read()[-2000:].strip()
        except OSError as error:
            messages = str(error)
        if not self.path.exists():
            self._failure = Error(f"the native part of foretune.torch could not be built:\n{messages}")


CONVOLUTION, OPERATORS = Extension("convolution"), Extension("operators")


@functools.cache
def current_stream_function() -> ctypes.c_void_p:
    """PyTorch's C function, with which the native code needs none of CUDA's headers."""
    function = ctypes.CDLL(str(TORCH / "lib/libtorch_cuda.so")).aoti_torch_get_current_cuda_stream
    return ctypes.cast(function, ctypes.c_void_p)
