"""The one thread that changes history and the log.

It takes whatever has queued, does jobs of one kind together with one commit, and sleeps only when the queue
is empty. So a lone request waits for nothing, and under load the groups grow by themselves.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from fraudline.errors import InputError
from fraudline.service import limits
from fraudline.service.ledger import Ledger
from fraudline.service.logs import log, logger
from fraudline.service.refusals import JournalUnavailable, Overloaded

Argument = TypeVar("Argument")
Result = TypeVar("Result")

# Gives a result for each argument, or an error that concerns that argument alone.
GroupOperation = Callable[[Ledger, list[Argument]], Sequence[Result | InputError]]

RECOVERY_PAUSE_SECONDS = 0.25


class Job(NamedTuple):
    operation: GroupOperation[Any, Any]
    argument: Any
    waiter: asyncio.Future[Any] | Future[Any]


class Writer:
    """An operation may raise InputError only before it changes anything. After any other error, history is
    rebuilt from the journal, because it may hold events that were never committed.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._busy_since: float | None = None
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._next_recovery = 0.0
        self.recovering = False

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Finish what has queued, then end."""
        self._queue.put(None)
        self._thread.join()

    def check_ready(self) -> None:
        """Raise if a new job would fail or wait long."""
        if self.recovering:
            raise _unavailable()
        busy_since = self._busy_since
        if busy_since is not None and time.monotonic() - busy_since > limits.STALL_SECONDS:
            raise Overloaded(f"The writer has been busy for over {limits.STALL_SECONDS:g} seconds.")

    def submit(
        self, operation: GroupOperation[Argument, Result], argument: Argument
    ) -> asyncio.Future[Result]:
        """From the event loop: queue a job that may share a commit with others of its operation."""
        waiter = asyncio.get_running_loop().create_future()
        self._queue.put(Job(operation, argument, waiter))
        return waiter

    async def run(self, change: Callable[[Ledger], Result]) -> Result:
        """From the event loop: run a function between two groups."""
        return await self.submit(_alone(change), None)

    def call(self, change: Callable[[Ledger], Result]) -> Result:
        """From any other thread: run a function between two groups, and wait for it."""
        waiter: Future[Result] = Future()
        self._queue.put(Job(_alone(change), None, waiter))
        return waiter.result()

    def _run(self) -> None:
        while True:
            queued = self._take_queued()
            groups: dict[GroupOperation[Any, Any], list[Job]] = {}
            for job in filter(None, queued):
                groups.setdefault(job.operation, []).append(job)
            for jobs in groups.values():
                self._busy_since = time.monotonic()
                self._carry_out(jobs)
            self._busy_since = None
            if None in queued:
                return
            if self.recovering and time.monotonic() >= self._next_recovery:
                self._recover()

    def _take_queued(self) -> list[Job | None]:
        try:
            first = self._queue.get(timeout=RECOVERY_PAUSE_SECONDS if self.recovering else None)
        except Empty:
            return []
        return [first, *(self._queue.get() for _ in range(self._queue.qsize()))]

    def _carry_out(self, jobs: list[Job]) -> None:
        if self.recovering:
            _settle(jobs, [_unavailable() for _ in jobs])
            return
        try:
            _settle(jobs, jobs[0].operation(self._ledger, [job.argument for job in jobs]))
        except JournalUnavailable as error:
            log("journal unavailable", logging.ERROR, cause=str(error))
            self.recovering = True
            self._carry_out(jobs)
        except Exception as error:
            if not isinstance(error, InputError):
                logger.exception("operation failed")
                self._recover()
            if len(jobs) == 1:
                _settle(jobs, [error])
                return
            # One job is at fault; the rest of its group must not suffer for it.
            for job in jobs:
                self._carry_out([job])

    def _recover(self) -> None:
        self.recovering = True
        self._next_recovery = time.monotonic() + RECOVERY_PAUSE_SECONDS
        try:
            self._ledger.journal.check_writable()
            self._ledger.restore()
        except JournalUnavailable:
            return
        except Exception:
            logger.exception("recovery failed")
            return
        self.recovering = False
        log("recovered")


def _unavailable() -> JournalUnavailable:
    return JournalUnavailable("The journal cannot be written just now; the disk may be full.")


def _alone(change: Callable[[Ledger], Result]) -> GroupOperation[None, Result]:
    return lambda ledger, _arguments: [change(ledger)]


def _settle(jobs: list[Job], results: Sequence[Any]) -> None:
    loop = None
    on_loop = []
    for job, result in zip(jobs, results, strict=True):
        if isinstance(job.waiter, Future):
            _resolve([(job.waiter, result)])
        else:
            loop = job.waiter.get_loop()
            on_loop.append((job.waiter, result))
    if loop and not loop.is_closed():
        loop.call_soon_threadsafe(_resolve, on_loop)  # one wake-up for the whole group


def _resolve(outcomes: Sequence[tuple[asyncio.Future[Any] | Future[Any], Any]]) -> None:
    for waiter, result in outcomes:
        if waiter.cancelled():
            continue
        if isinstance(result, Exception):
            waiter.set_exception(result)
        else:
            waiter.set_result(result)
