# The known answers: `hot` takes three times as long as `cold`, and `leak` holds 16 MB.
import sys
import time


def hot() -> None:
    end = time.time() + 0.24
    while time.time() < end:
        sum(range(100))


def cold() -> None:
    end = time.time() + 0.08
    while time.time() < end:
        sum(range(100))


def both() -> None:
    hot()
    cold()


def leak() -> object:
    return [b"x" * (360 + size % 2) for size in range(40000)]


if sys.argv[1] == "heap":
    kept = leak()
else:
    both()
