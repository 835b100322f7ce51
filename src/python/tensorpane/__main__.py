"""The tensorpane command."""

import os
import signal
import sys

from ._window import COMMAND


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    os.execv(COMMAND, ["tensorpane", *sys.argv[1:]])


if __name__ == "__main__":
    main()
