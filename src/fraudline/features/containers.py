"""A hash index and a heap over plain arrays, for compiled code whose state must outlive a call."""

import numpy as np

from fraudline.features.compiled import compiled

_ODD = np.uint64(0x9E3779B97F4A7C15)


@compiled
def mix(key: int, other: int) -> int:
    """Combine two 64-bit keys. Detector files store the results, so this never changes."""
    mixed = (np.uint64(key) ^ (np.uint64(key) >> np.uint64(29))) * _ODD + np.uint64(other)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    return np.int64(mixed ^ (mixed >> np.uint64(32)))  # type: ignore[return-value]


def empty_index(rows: int) -> np.ndarray:
    """An index for this many rows. A place holds a row's number, or -1."""
    return np.full(2 << rows.bit_length(), -1, np.int32)


@compiled
def place_of(index: np.ndarray, keys: np.ndarray, key: int) -> int:
    """The place that holds the row with this key, or the empty place where it belongs."""
    place = key & (len(index) - 1)
    while index[place] >= 0 and keys[index[place]] != key:
        place = (place + 1) & (len(index) - 1)
    return place


@compiled
def index_rows(index: np.ndarray, keys: np.ndarray, start: int, stop: int) -> None:
    for row in range(start, stop):
        index[place_of(index, keys, keys[row])] = row


@compiled
def find_rows(index: np.ndarray, keys: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(wanted)):
        out[i] = index[place_of(index, keys, wanted[i])]


@compiled
def sift_up(heap: np.ndarray, at: int) -> None:
    """Settle a row just written at the end of a heap, which is ordered by its first column."""
    while at > 0 and heap[at, 0] < heap[(at - 1) // 2, 0]:
        _swap(heap, at, (at - 1) // 2)
        at = (at - 1) // 2


@compiled
def pop_to_end(heap: np.ndarray, size: int) -> int:
    """Move a heap's least row just past its end, and return the new size, which is where that row is."""
    size -= 1
    _swap(heap, 0, size)
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and heap[child + 1, 0] < heap[child, 0]:
            child += 1
        if heap[at, 0] <= heap[child, 0]:
            break
        _swap(heap, at, child)
        at = child
    return size


@compiled
def _swap(heap: np.ndarray, one: int, other: int) -> None:
    for column in range(heap.shape[1]):
        heap[one, column], heap[other, column] = heap[other, column], heap[one, column]
