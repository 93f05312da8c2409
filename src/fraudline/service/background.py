"""What a server does beside answering: it watches the rules file and the alert rates, learns, and sends webhooks."""

import logging
import threading
from collections.abc import Callable

from fraudline.errors import InputError
from fraudline.service import audit
from fraudline.service.learning import sources
from fraudline.service.learning.runner import Runner
from fraudline.service.learning.worker import Stopped
from fraudline.service.ledger import Ledger
from fraudline.service.logs import log, logger
from fraudline.service.monitoring import figures
from fraudline.service.monitoring.rates import RateWatch
from fraudline.service.monitoring.webhooks import Webhooks, checked_address, signing_key
from fraudline.service.registry.store import new_record
from fraudline.service.rulebook.store import without_value
from fraudline.service.rulebook.watching import RulesFile
from fraudline.service.service import Service, Settings

TICK_SECONDS = 0.25
FILE_SECONDS = 1.0
PAUSE_AFTER_FAILURE_SECONDS = 5.0


def check_options(settings: Settings) -> None:
    """Refuse now what `Background` would, since a standby starts that only when it takes over."""
    sources.named(settings.data, settings.labels)
    if settings.webhook:
        checked_address(settings.webhook)
        signing_key()


class Background:
    """Each task has its own thread, so that a slow one never delays an alarm."""

    def __init__(self, service: Service) -> None:
        settings, journal = service.settings, service.journal
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        runner = Runner(service)
        self._stops = [runner.worker.stop]
        self._repeat("learning", runner.step, TICK_SECONDS)
        self._repeat("rates", RateWatch(service).look, TICK_SECONDS)
        sources.remember(journal, "serve", sources.named(settings.data, settings.labels))
        journal.sql.write(new_record(service.model))
        if (last := figures.stored(journal)) and last.model == service.model.id:
            service.alarms.take(last, quietly=True)
        if settings.webhook:
            webhooks = Webhooks(service, settings.webhook)
            self._stops.append(webhooks.stop)
            self._repeat("webhooks", webhooks.deliver, TICK_SECONDS)
        if settings.rules:
            rules_file = RulesFile(service, settings.rules)
            rules_file.load_at_start()
            self._repeat("rules file", rules_file.load_if_changed, FILE_SECONDS)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for stop in self._stops:
            stop()
        for thread in self._threads:
            thread.join()

    def _repeat(self, name: str, step: Callable[[], None], seconds: float) -> None:
        def run() -> None:
            while not self._stopping.wait(seconds):
                try:
                    step()
                    continue
                except Stopped:
                    return
                except InputError as error:
                    log("task put off", logging.WARNING, task=name, cause=str(error))
                except Exception:
                    logger.exception("task failed")
                self._stopping.wait(PAUSE_AFTER_FAILURE_SECONDS)

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))


def forget(service: Service, column: str, value: str, actor: str = "erase") -> None:
    """Take an erased person off the lists, and out of all later retraining."""
    with service.changing:
        names = [name for name, entries in service.rules.lists.items() if entries.column.name == column]
        statements = [sources.erasure(column, value), *without_value(service.journal, names, value)]

        def remove(ledger: Ledger) -> None:
            audit.record(ledger.journal, actor, "data.erase", f"One value of '{column}'", *statements)
            for name in names:
                ledger.setup.rules.lists[name].remove(value)

        service.writer.call(remove)
