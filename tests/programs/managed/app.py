"""Each task has one planted answer, on the line that says so."""

import ctypes
import json
import multiprocessing
import re
import sys
import threading
import time

kept = []


class Summer:
    def hot(self, seconds):
        total, end = 0, time.thread_time() + seconds
        while time.thread_time() < end:
            for number in range(200_000):
                total += number * number % 7 + (number >> 3) * (number & 5) // 3  # hot
        return total


def in_built_in(seconds):
    text, end = json.dumps([{"key": [1.5, "value"]}] * 20_000), time.thread_time() + seconds
    while time.thread_time() < end:
        json.loads(text)  # built-in


def family():
    child = multiprocessing.get_context("fork").Process(target=in_built_in, args=(0.25,))
    thread = threading.Thread(target=Summer().hot, args=(0.25,))
    for worker in (child, thread):
        worker.start()
    for worker in (child, thread):
        worker.join()


def garbage():
    for number in range(150_000):
        kept.append([[number], {"a": []}])  # garbage


def backtrack():
    return re.sub(r"\s+$", "", " " * 12_000 + "x")  # regex


def unique(count):
    seen = []
    for number in range(count):
        if number not in seen:  # scan
            seen.append(number)


class Key:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return 1

    def __eq__(self, other):
        return self.number == other.number


def collide():
    table = {}
    for number in range(2500):
        table[Key(number)] = number  # collide


def native():
    library = ctypes.CDLL("./native")
    library.spin_natively()  # native


def leak():
    kept.append("x" * (400 + len(kept) % 2))  # leak


def churn():
    return len([str(number) for number in range(20)])


def steady():
    table = bytearray(8_000_000)
    for _ in range(100_000):
        churn()
    return table


def serve():
    table = bytearray(8_000_000)  # table
    for _ in range(50_000):
        leak()
        churn()
    return table


def take(first, second):
    with first:
        time.sleep(0.2)
        second.acquire()  # deadlock


def hang():
    one, other = threading.Lock(), threading.Lock()
    threading.Thread(target=take, args=(one, other)).start()
    print("ready", flush=True)
    take(other, one)


def nap():
    time.sleep(1)  # sleep


def main(task="hot", size="0"):
    tasks = {"hot": lambda: Summer().hot(0.3), "forever": lambda: Summer().hot(1e9), "scan": lambda: unique(int(size))}
    (tasks.get(task) or globals()[task])()
    print("done")


if __name__ == "__main__":
    main(*sys.argv[1:])
