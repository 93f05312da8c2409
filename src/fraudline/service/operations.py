"""What commands can ask of the writer. To add one, write a function here and list it in OPERATIONS.

An operation runs off the writer's thread, and uses `service.writer.call` for the short steps that need it.
It must be safe to repeat, since a command runs it again if the server dies half way.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from fraudline.errors import InputError
from fraudline.service import oversight
from fraudline.service.console import operations as console
from fraudline.service.erasure import erase
from fraudline.service.events import add_events
from fraudline.service.journal.records import EVENT, Entry, Key, Label, to_json
from fraudline.service.labels import Receipt, add_labels
from fraudline.service.logs import log
from fraudline.service.models import seed
from fraudline.service.service import Service
from fraudline.service.transactions import Row, Transaction

# Live decisions wait behind one step of a bulk operation, so steps are short.
STEP = 250


def add_key(service: Service, key: dict[str, Any]) -> None:
    service.keyring.add(msgspec.convert(key, Key))


def revoke_key(service: Service, name: str) -> None:
    service.keyring.revoke(name)


def seed_model(service: Service, path: str) -> None:
    seed(service.journal, Path(path))


def ingest_events(service: Service, ids: list[str], rows: list[Row]) -> Counter[str]:
    events = [Transaction(row, Entry(EVENT, id, to_json(row))) for id, row in zip(ids, rows, strict=True)]
    counts: Counter[str] = Counter()
    for start in range(0, len(events), STEP):
        step = partial(add_events, events=events[start : start + STEP], strict=False)
        counts.update(msgspec.structs.asdict(service.writer.call(step)))
    return counts


def ingest_labels(service: Service, labels: list[Any]) -> list[Receipt]:
    pairs = msgspec.convert(labels, list[tuple[str, Label]])
    steps = (partial(add_labels, labels=pairs[start : start + STEP]) for start in range(0, len(pairs), STEP))
    return [service.writer.call(step) for step in steps]


OPERATIONS: dict[str, Callable[..., Any]] = {
    operation.__name__: operation
    for operation in (
        add_key,
        revoke_key,
        seed_model,
        ingest_events,
        ingest_labels,
        erase,
        *oversight.OPERATIONS,
        *console.OPERATIONS,
    )
}


def carry_out(service: Service, name: str, arguments: str) -> str:
    """JSON in and out, so that it is the same whichever process asked."""
    try:
        if name not in OPERATIONS:
            raise InputError(
                f"The running server does not know the command '{name}'. Upgrade and restart it."
            )
        value = OPERATIONS[name](service, **msgspec.json.decode(arguments))
    except InputError as error:
        return to_json({"error": str(error)})
    log("command", name=name)
    return to_json({"value": value})
