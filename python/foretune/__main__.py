"""The `foretune` command."""

import os
import signal
import sys

from foretune._native import find_cuda, programs


def main() -> None:
    find_cuda()
    os.environ.setdefault("FORETUNE_PYTHON", sys.executable)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(programs() / "foretune", ["foretune", *sys.argv[1:]])


if __name__ == "__main__":
    main()
