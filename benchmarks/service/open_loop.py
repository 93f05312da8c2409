"""Load that does not slow down when the server does.

wrk sends a request only after an answer, which hides stalls. Here requests fall due at random moments at a
set mean rate, and each one's latency counts from when it was due.
"""

import gc
import random
import selectors
import socket
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from workload import KEY

CONNECTIONS = 256
HEAD = (
    "POST /v1/decisions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    f"Authorization: Bearer {KEY}\r\nContent-Length: %d\r\n\r\n"
).encode()


def offer(port: int, payments: Path, rate: float, seconds: float) -> Iterator[tuple[float, bytes]]:
    """The latency in seconds and the response, for each request. A lost connection gives an empty one."""
    gc.disable()  # a collection here would be counted as the server's latency
    selector = selectors.DefaultSelector()

    def connect() -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", port))
        selector.register(connection, selectors.EVENT_READ)
        return connection

    idle = deque(connect() for _ in range(CONNECTIONS))
    in_flight: dict[socket.socket, tuple[float, bytes]] = {}
    gaps = random.Random(0)
    due = time.perf_counter()
    end = due + seconds
    with payments.open("rb") as lines:
        while due < end or in_flight:
            while idle and due < min(time.perf_counter(), end):
                connection, body = idle.popleft(), next(lines).rstrip()
                connection.sendall(HEAD % len(body) + body)
                in_flight[connection] = due, b""
                due += gaps.expovariate(rate)
            for ready, _ in selector.select(due - time.perf_counter() if idle and due < end else 1):
                connection = ready.fileobj
                received = _receive(connection)
                if connection in in_flight:
                    sent, response = in_flight.pop(connection)
                    if received and not received.endswith(b"}"):
                        in_flight[connection] = sent, response + received
                        continue
                    yield time.perf_counter() - sent, received and response + received
                    idle.append(connection)
                if not received:
                    idle.remove(connection)
                    selector.unregister(connection)
                    connection.close()
                    idle.append(connect())
    for connection in idle:
        connection.close()


def _receive(connection: socket.socket) -> bytes:
    try:
        return connection.recv(65536)
    except ConnectionError:
        return b""
