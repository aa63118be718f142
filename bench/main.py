"""Times markovkit beside its peers on the same input, and checks that the answers agree."""

import argparse
import importlib

from harness import Bench

SUITES = ["hmm", "chain", "kalman", "ets", "report", "live", "spark", "verbs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--only", default="", help="only workloads with this text in their name")
    parser.add_argument("--budget", type=float, default=0.5, help="seconds to repeat each call for")
    arguments = parser.parse_args()
    for suite in arguments.suites or SUITES:
        importlib.import_module(suite).run(Bench(arguments.only, arguments.budget))


if __name__ == "__main__":
    main()
