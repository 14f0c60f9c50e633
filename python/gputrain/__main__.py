"""The `gputrain` command. It imports little, since that time is added to every run."""

import os
import signal
import sys


def main() -> None:
    """Replace this process with the native command, which then has the signals and the pipes to itself."""
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "launcher"), sys.argv)


if __name__ == "__main__":
    main()
