"""Threads that compute, and so take turns at the GIL."""

from threading import Thread

threads = [Thread(target=lambda: sum(step * step for step in range(4_000_000))) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
