"""Listens at once, and then forks a worker that is slow to start."""

import os
import socket
import sys
import time


def load_tables() -> list[list[int]]:
    return [list(range(row, row + 1000)) for row in range(3000)]


def answer() -> bytes:
    end = time.process_time() + 0.3
    while time.process_time() < end:
        sum(range(10_000))
    return b"served"


listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
if os.fork():
    os.wait()
else:
    tables = load_tables()
    while True:
        listener.accept()[0].sendall(answer())
