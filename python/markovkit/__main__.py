"""The `markovkit` command, as the wheel installs it."""

import signal
import sys

from markovkit._native import run_command


def main() -> int:
    """Run the command line and return its exit status."""
    # The command handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
