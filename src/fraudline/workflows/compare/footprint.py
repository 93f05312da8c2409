"""What a method costs in memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any

import numpy as np
import psutil

POLL_SECONDS = 0.005


@dataclass
class Growth:
    bytes: int = 0


@contextmanager
def memory_growth() -> Iterator[Growth]:
    """The most that the process grows inside the block. Unlike tracing, polling sees native libraries."""
    process, growth, ended = psutil.Process(), Growth(), Event()
    before = process.memory_info().rss

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            growth.bytes = max(growth.bytes, process.memory_info().rss - before)

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield growth
    finally:
        ended.set()
        watcher.join()


def stored_bytes(state: Any) -> int:
    """The size of the arrays and networks in a fitted part's state."""
    if isinstance(state, np.ndarray | bytes):
        return state.nbytes if isinstance(state, np.ndarray) else len(state)
    if isinstance(state, Mapping):
        state = list(state.values())
    return sum(map(stored_bytes, state)) if isinstance(state, list | tuple) else 0
