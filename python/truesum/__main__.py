"""The ``truesum`` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The command handles Ctrl-C itself, even where Python was started with it ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
