"""Times markovkit beside its peers, and prints the ratios."""

import gc
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Call = Callable[[], Any]


def best_time(call: Call, budget: float) -> tuple[float, Any]:
    """The shortest time of `call` over about `budget` seconds, and its answer.

    A call that is quick enough runs at least twice, so that compiling and cold caches do not
    count. A peer that compiles for longer than five seconds must be warmed beforehand.
    """
    times: list[float] = []
    gc.collect()
    while sum(times[1:]) < budget and (len(times) != 1 or times[0] < 5):
        answer = None  # Frees the last answer off the clock.
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


@dataclass
class Bench:
    """One run of the benchmark. A suite is a function that takes it and calls `race`."""

    only: str = ""
    budget: float = 0.5
    ratios: list[float] = field(default_factory=list)

    def wants(self, name: str) -> bool:
        """Whether the workload `name` is to run, so that a suite can skip making its input."""
        return self.only in name

    def race(
        self, name: str, ours: Call, peers: Mapping[str, Call], agree: Callable[[Any, Any], Any]
    ) -> None:
        """Time one workload. `agree(ours, theirs)` must raise or be False if answers differ."""
        if not self.wants(name):
            return
        our_time, our_answer = best_time(ours, self.budget)
        times = {}
        for peer, call in peers.items():
            times[peer], answer = best_time(call, self.budget)
            if (verdict := agree(our_answer, answer)) is not None and not verdict:
                raise AssertionError(f"{name}: markovkit and {peer} give different answers")
        self.record(name, our_time, times)

    def record(self, name: str, ours: float, peers: Mapping[str, float]) -> None:
        """Report a workload whose times, in seconds, the suite has taken itself."""
        fastest = min(peers, key=peers.__getitem__)
        self.ratios.append(peers[fastest] / ours)
        cells = [name, duration(ours), f"{fastest}, {duration(peers[fastest])}"]
        print(f"| {' | '.join(cells)} | {self.ratios[-1]:.1f}x |", flush=True)

    def heading(self, title: str) -> None:
        """Start a table of workloads."""
        self.ratios.clear()
        print(
            f"\n### {title}\n\n| Workload | markovkit | Fastest peer | Ratio |\n|---|---|---|---|"
        )

    def mean(self) -> None:
        """End a table with the geometric mean of its ratios."""
        if self.ratios:
            mean, lowest = statistics.geometric_mean(self.ratios), min(self.ratios)
            print(f"\nGeometric mean {mean:.1f}x; lowest {lowest:.1f}x.", flush=True)
