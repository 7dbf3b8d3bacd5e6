"""Times varilens beside a peer, after checking that their answers agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Comparison:
    """One row of the table. A suite's ``comparisons(threads)`` yields these."""

    work: str
    ours: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any]
    check: Callable[[Any, Any], None]  # takes our answer and the peer's; raises unless they agree
    items: int = 1  # times are per item: a sample, a point, a step
    peer_items: int | None = None  # a slow peer may be given fewer


def best_time(call, seconds=1.0):
    """The answer of ``call`` and its best time. The first call may warm up, so it is never the only one."""
    times = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return answer, min(times)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def table_row(comparison):
    our_answer, ours = best_time(comparison.ours)
    peer_answer, peer = best_time(comparison.peer)
    comparison.check(our_answer, peer_answer)
    ours /= comparison.items
    peer /= comparison.peer_items or comparison.items
    cells = (comparison.work, duration(ours), comparison.peer_name, duration(peer), f"{peer / ours:,.1f}x")
    return f"| {' | '.join(cells)} |"
