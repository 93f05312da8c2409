"""The process in which a server retrains and checks: a request on standard input, an answer on standard output."""

import os
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import json

from fraudline.errors import InputError

NICENESS = "FRAUDLINE_NICE"
LOWEST_PRIORITY = 19


def step_aside() -> None:
    """Take the lowest priority. Call it before libraries start their threads."""
    niceness = os.environ.get(NICENESS, str(LOWEST_PRIORITY))
    if not niceness.isdecimal():
        raise InputError(f"{NICENESS} must be a whole number from 0 to {LOWEST_PRIORITY}.")
    if hasattr(os, "nice"):
        os.nice(min(int(niceness), LOWEST_PRIORITY))
    if sys.platform == "linux" and int(niceness) >= LOWEST_PRIORITY:
        # Under this policy a server that wakes gets the core at once, not at the end of a time slice.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def main() -> None:
    request = json.decode(sys.stdin.buffer.readline())
    # Whatever a library prints must not mix with the answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        step_aside()
        threading.Thread(target=_end_with_server, daemon=True).start()
        answer = {"value": _work(**request)}
    except InputError as error:
        answer = {"error": str(error)}
    with answers:
        answers.write(json.encode(answer))


def _work(job: str, folder: str, database: str | None, scheduled: bool) -> Any:
    from fraudline.service.journal.opening import open_journal
    from fraudline.service.learning import checking, retraining, sources
    from fraudline.service.logs import log_to_stderr

    log_to_stderr()
    with closing(open_journal(Path(folder), database)) as journal:
        if job == "check":
            return checking.check(journal)
        return retraining.learn(journal, sources.remembered(journal), only_if_new=scheduled)


def _end_with_server() -> None:
    """The server holds the other end of standard input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
