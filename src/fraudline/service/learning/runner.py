"""Runs retraining and checks in a worker process, one at a time, when asked and on schedule."""

import logging
import subprocess
import sys
import time
from typing import TypeVar

import msgspec

from fraudline.errors import InputError
from fraudline.service import audit
from fraudline.service.journal.records import now
from fraudline.service.learning import worker
from fraudline.service.learning.checking import Checked
from fraudline.service.learning.jobs import JobStatus
from fraudline.service.learning.results import LAST_RETRAINING, adopt, take_check
from fraudline.service.learning.retraining import Retrained
from fraudline.service.logs import log
from fraudline.service.registry import store
from fraudline.service.service import Service

Answer = TypeVar("Answer")

SCHEDULE = "schedule"
# A check reads the whole journal. The pause after one grows with it, so checks take a tenth of a core at most.
PAUSE_PER_SECOND = 9
# A scheduled retraining that made no model is tried again this soon, or on schedule if that is sooner.
RETRY_SECONDS = 3600


class Runner:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._next_check = time.monotonic() + service.settings.check_every
        self._next_retraining = 0.0
        self._checked: object = None

    def step(self) -> None:
        jobs = self._service.jobs
        if jobs.retrain_for is None and self._retraining_is_due():
            jobs.retrain(SCHEDULE)
        if jobs.retrain_for is not None:
            self._retrain(jobs.retrain_for)
        if jobs.check_wanted or (time.monotonic() >= self._next_check and self._has_news()):
            self._check()

    def stop(self) -> None:
        """From another thread. The worker has written nothing, so it is simply killed."""
        self._stopped = True
        if process := self._process:
            process.kill()

    def _retraining_is_due(self) -> bool:
        journal, every = self._service.journal, self._service.settings.retrain_every
        if every is None or time.monotonic() < self._next_retraining:
            return False
        if (last := journal.setting(LAST_RETRAINING)) is None:
            journal.set_setting(LAST_RETRAINING, str(now()))
            return False
        if now() - int(last) < every * 1_000_000:
            return False
        # A challenger replaced before its later period has matured could never be promoted.
        comparison = store.comparison(journal)
        return not store.shadow_id(journal) or (comparison is not None and comparison.verdict != "waiting")

    def _retrain(self, actor: str) -> None:
        service = self._service
        outcome = JobStatus(error="Retraining failed. The server's log has the place.")
        try:
            retrained = self._in_worker("retrain", Retrained, scheduled=actor == SCHEDULE)
            outcome = JobStatus(model=adopt(service, actor, retrained))
            log("retrained", model=outcome.model)
        except InputError as error:
            outcome = JobStatus(error=str(error))
            log("not retrained", logging.WARNING, cause=str(error))
        finally:
            outcome.finished = now()
            pause = 0 if outcome.model else min(RETRY_SECONDS, service.settings.retrain_every or 0)
            self._next_retraining = time.monotonic() + pause
            service.jobs.last, service.jobs.retrain_for = outcome, None

    def _has_news(self) -> bool:
        return self._state() != self._checked

    def _state(self) -> object:
        journal = self._service.journal
        return journal.last_seq(), self._service.model.id, store.shadow_id(journal)

    def _check(self) -> None:
        service, started, state = self._service, time.monotonic(), self._state()
        service.jobs.checking, service.jobs.check_wanted = True, False
        try:
            checked = self._in_worker("check", Checked)
            take_check(service, audit.SERVICE, checked, promote=service.settings.auto_promote)
            self._checked = state
        finally:
            pause = max(service.settings.check_every, PAUSE_PER_SECOND * (time.monotonic() - started))
            self._next_check = time.monotonic() + pause
            service.jobs.checking = False

    def _in_worker(self, job: str, kind: type[Answer], *, scheduled: bool = False) -> Answer:
        settings = self._service.settings
        # On standard input, since a database's address may hold a password.
        request = {
            "job": job,
            "folder": str(settings.folder),
            "database": settings.database,
            "scheduled": scheduled,
        }
        # -P keeps the working folder's files from being imported.
        command = [sys.executable, "-P", "-m", worker.__name__]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            process.stdin.write(msgspec.json.encode(request) + b"\n")
            process.stdin.flush()
            self._process = process
            if self._stopped:
                process.kill()
            output = process.stdout.read()
            status = process.wait()
        self._process = None
        if status:
            raise InputError(f"The background process ended with status {status}. Nothing was changed.")
        answer = msgspec.json.decode(output)
        if "error" in answer:
            raise InputError(answer["error"])
        return msgspec.convert(answer["value"], kind)
