"""Compiles what includes PyTorch's headers against the PyTorch at hand, once, so that one wheel serves every version.

As a program it takes a `Build` as JSON, and can go on after the process that wanted the result has ended.
"""

import fcntl
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from foretune._native import PACKAGE, Error


def cached(kind: str, libraries: Sequence[Path], texts: Sequence[str] = ()) -> Path:
    """Where the cache keeps what is built from these."""
    facts = [platform.machine(), *((each, each.stat().st_size, each.stat().st_mtime_ns) for each in libraries), *texts]
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("FORETUNE_CACHE") or Path(home, "foretune")).absolute()
    return folder / kind / hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def find_compiler(purpose: str) -> str:
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if compiler is None:
        raise Error(f"{purpose} needs a C++20 compiler, and neither $CXX nor c++ was found")
    return os.path.abspath(compiler)


def library_flags(*folders: Path) -> list[str]:
    return [flag for folder in folders for flag in (f"-L{folder}", "-Xlinker", f"-rpath={folder}")]


class Build(NamedTuple):
    result: str
    compiler: str
    torch: str
    sources: list[str]
    flags: list[str]
    link_flags: list[str]

    def run(self) -> None:
        """Of several processes, one builds and the others wait for it. The compiler's messages go to stderr."""
        result, torch = Path(self.result), Path(self.torch)
        result.parent.mkdir(parents=True, exist_ok=True)
        includes = [f"-I{torch / 'include'}", f"-I{torch / 'include/torch/csrc/api/include'}"]
        command = [self.compiler, "-std=c++20", "-O1", "-w", *self.flags, *includes, "-c"]
        libraries = [*self.link_flags, *library_flags(torch / "lib"), "-ltorch_cpu", "-lc10"]
        link = [self.compiler, *(f"{Path(source).stem}.o" for source in self.sources), *libraries, "-o", "result"]
        with result.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if result.exists():
                return
            with tempfile.TemporaryDirectory(dir=result.parent) as scratch:
                compiling = [subprocess.Popen([*command, source], cwd=scratch) for source in self.sources]
                if any([each.wait() for each in compiling]) or subprocess.run(link, cwd=scratch).returncode != 0:
                    raise Error(f"{Path(self.sources[0]).name} could not be built against {torch}")
                Path(scratch, "result").replace(result)

    def start(self, log: int) -> subprocess.Popen[bytes]:
        """In a process of its own, which holds none of this one's streams."""
        command = [sys.executable, "-m", __name__, json.dumps(self)]
        env = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", env=env, start_new_session=True
        )


if __name__ == "__main__":
    try:
        Build(*json.loads(sys.argv[1])).run()
    except (Error, OSError) as error:
        sys.exit(str(error))
