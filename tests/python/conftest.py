import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FORETUNE_BUILD", ROOT / "build"))
DEPS = Path(os.environ.get("FORETUNE_DEPS", ROOT / ".deps"))
sys.path.insert(0, str(ROOT / "python"))
os.environ["FORETUNE_MODELS"] = ""  # whatever this user has installed


def run(*words, **options):
    """Returns the output, and fails the test unless the command succeeds."""
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{words}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def blocks_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def built_and_run(folder, lists, program, *settings, words=()):
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.24)\nproject(app CXX)\n{lists}")
    (folder / "main.cpp").write_text(program)
    run("cmake", "-S", folder, "-B", folder / "build", *settings)
    run("cmake", "--build", folder / "build", "--target", "app", "--parallel", os.cpu_count())
    return run(folder / "build/app", *words, cwd=folder)


def has_gpu():
    return '"gpu":null' not in run(BUILD / "foretune", "kernels", "--json")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """CPack's package, unpacked somewhere that the build never heard of."""
    if "FORETUNE_PREFIX" in os.environ:
        return Path(os.environ["FORETUNE_PREFIX"])
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder / "made")
    (archive,) = (folder / "made").glob("*.tar.gz")
    run("tar", "-xf", archive, "-C", folder)
    return next(folder.glob("foretune-*")).rename(folder / "moved here")


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """Of a repository with the checkout's files as they are now, and the kernel that the guide adds."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    (folder / "kernels/axpy").mkdir()
    texts = blocks_in("docs/extending.md", "toml")[:1] + blocks_in("docs/extending.md", "cpp")[:2]
    for name, text in zip(("axpy.toml", "axpy.cu", "sampler.cpp"), texts, strict=True):
        (folder / "kernels/axpy" / name).write_text(text)
    for words in ("init -b main", "add .", "-c user.name=test -c user.email=test@localhost commit -m test"):
        run("git", *words.split(), cwd=folder)
    return folder.as_uri()
