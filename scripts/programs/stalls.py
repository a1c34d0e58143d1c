"""Prints the percentage of its time in which it stood still. Usage: stalls.py SECONDS DEPTH"""

import sys
import time

# A turn of the loop takes a tenth of a microsecond.
SHORTEST_STALL_S = 3e-6


def watch(seconds: float, depth: int) -> float:
    if depth:
        return watch(seconds, depth - 1)
    start = last = time.perf_counter()
    lost = 0.0
    while last - start < seconds:
        now = time.perf_counter()
        if now - last > SHORTEST_STALL_S:
            lost += now - last
        last = now
    return 100 * lost / (last - start)


print(f"{watch(float(sys.argv[1]), int(sys.argv[2])):.4f}")
