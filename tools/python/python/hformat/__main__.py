"""The `hformat` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would never get to run.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main([sys.argv[0] if sys.argv[0].endswith("hformat") else "hformat", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
