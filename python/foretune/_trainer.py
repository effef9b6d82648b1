"""Links the training program against the LibTorch at hand, once, and starts it."""

import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from foretune._native import PACKAGE, Error, programs

SOURCES = PACKAGE / "share" / "foretune" / "trainer"


def find_libtorch() -> Path:
    if root := os.environ.get("LIBTORCH"):
        return Path(root).absolute()
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise Error("training needs PyTorch, or $LIBTORCH; neither was found")
    return Path(spec.origin).parent


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("FORETUNE_CACHE") or Path(home, "foretune")) / "trainers"


def build(torch: Path, program: Path) -> None:
    compiler = shutil.which(os.environ.get("CXX", "c++"))
    if compiler is None:
        raise Error("the first training needs a C++20 compiler, and neither $CXX nor c++ was found")
    print(f"note: linking the trainer against {torch}, which takes a minute and is done once", file=sys.stderr)
    includes = [SOURCES, SOURCES / "predictor/include", torch / "include", torch / "include/torch/csrc/api/include"]
    flags = ["-std=c++20", "-O1", "-w", f'-DFORETUNE_TORCH_LIBRARIES="{torch / "lib"}"', *(f"-I{i}" for i in includes)]
    folders = [flag for lib in (torch / "lib", programs()) for flag in (f"-L{lib}", "-Xlinker", f"-rpath={lib}")]
    with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
        sources = sorted(SOURCES.glob("model/torch/*.cpp"))
        compiling = [subprocess.Popen([compiler, *flags, "-c", source], cwd=scratch) for source in sources]
        objects = [f"{source.stem}.o" for source in sources]
        link = [
            compiler,
            *objects,
            *folders,
            "-lforetune-trainer",
            "-lforetune-tuner",
            "-ltorch_cpu",
            "-lc10",
            "-ldl",
            "-o",
            "trainer",
        ]
        if any([process.wait() for process in compiling]) or subprocess.run(link, cwd=scratch).returncode != 0:
            raise Error(f"the trainer could not be built against {torch}")
        Path(scratch, "trainer").replace(program)


def main() -> None:
    try:
        torch = find_libtorch()
        parts = (torch / "lib/libtorch_cpu.so", programs() / "libforetune-trainer.so")
        identity = repr([platform.machine(), *((part, part.stat().st_size, part.stat().st_mtime_ns) for part in parts)])
        program = cache_folder() / hashlib.sha256(identity.encode()).hexdigest()[:16]
        if not program.exists():
            program.parent.mkdir(parents=True, exist_ok=True)
            build(torch, program)
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")
    os.execv(program, ["foretune-train", *sys.argv[1:]])


if __name__ == "__main__":
    main()
