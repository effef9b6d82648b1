"""Links the training program against the LibTorch at hand, once, and starts it."""

import importlib.util
import os
import sys
from pathlib import Path

from foretune._building import Build, cached, find_compiler, library_flags
from foretune._native import PACKAGE, Error, programs

SOURCES = PACKAGE / "share" / "foretune" / "trainer"


def find_libtorch() -> Path:
    if root := os.environ.get("LIBTORCH"):
        return Path(root).absolute()
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise Error("training needs PyTorch, or $LIBTORCH; neither was found")
    return Path(spec.origin).parent


def build(torch: Path, program: Path) -> None:
    compiler = find_compiler("the first training")
    print(f"note: linking the trainer against {torch}, which takes a minute and is done once", file=sys.stderr)
    sources = [str(source) for source in sorted(SOURCES.glob("model/torch/*.cpp"))]
    flags = [f'-DFORETUNE_TORCH_LIBRARIES="{torch / "lib"}"', f"-I{SOURCES}", f"-I{SOURCES / 'predictor/include'}"]
    libraries = [*library_flags(torch / "lib", programs()), "-lforetune-trainer", "-lforetune-tuner", "-ldl"]
    Build(str(program), compiler, str(torch), sources, flags, libraries).run()


def main() -> None:
    try:
        torch = find_libtorch()
        program = cached("trainers", [torch / "lib/libtorch_cpu.so", programs() / "libforetune-trainer.so"])
        if not program.exists():
            build(torch, program)
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")
    os.execv(program, ["foretune-train", *sys.argv[1:]])


if __name__ == "__main__":
    main()
