# The known answers: `hot` takes three times as long as `cold`, `leak` holds 16 MB, and `square` has 1,000 calls.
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


def square(number: int) -> int:
    return number * number


if sys.argv[1] == "heap":
    kept = leak()
elif sys.argv[1] == "calls":
    sum(square(number % 5) for number in range(1000))
else:
    both()
