"""Answers each request on a port with a status and a body, after a wait in seconds. The file `settings` has all three."""

import socket
import sys
import time
from pathlib import Path

status, body, wait = Path("settings").read_text().split()
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    client = listener.accept()[0]
    try:
        if client.recv(4096):
            time.sleep(float(wait))
            head = f"HTTP/1.0 {status} X\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            client.sendall((head + body).encode())
    except OSError:
        pass
    client.close()
