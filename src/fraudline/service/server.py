"""Starting and stopping a server."""

import gc
import signal
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from fraudline.errors import InputError
from fraudline.service import keys
from fraudline.service.http.app import App
from fraudline.service.http.protocol import Protocol
from fraudline.service.journal.opening import open_journal
from fraudline.service.ledger import Ledger
from fraudline.service.logs import log
from fraudline.service.models import seed
from fraudline.service.service import Service, Settings
from fraudline.service.upkeep import Upkeep

GRACE_SECONDS = 10
# Longer than the minute for which load balancers usually keep a connection idle.
KEEP_ALIVE_SECONDS = 75
BACKLOG = 4096
YOUNG_OBJECTS = 20_000


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 8000
    certificate: Path | None = None
    private_key: Path | None = None


def serve(
    model: Path | None, settings: Settings, address: Address, on_ready: Callable[[str, str | None], None]
) -> None:
    """Run until SIGINT or SIGTERM. `on_ready` gets the URL, and the first key if one has just been made."""
    started = time.monotonic()
    _check_certificate(address)
    with closing(open_journal(settings.folder, create=model is not None)) as journal:
        if not journal.try_lock():
            raise InputError(
                f"{settings.folder} is in use by another server or command. It takes one writer."
            )
        with _bind(address) as listener:
            if model:
                seed(journal, model)
            with Service(journal, settings, keys.environment_key()) as service:
                service.writer.call(Ledger.restore)

                def ready() -> None:
                    url, seconds = _url(address, listener), round(time.monotonic() - started, 2)
                    log(
                        "serving",
                        url=url,
                        model=service.model.id,
                        observing=settings.observe,
                        seconds=seconds,
                    )
                    on_ready(url, service.keyring.make_first())

                with Upkeep(service), service.explainer:
                    _HttpServer(service, address, ready).run([listener])
    log("stopped")


class _HttpServer(uvicorn.Server):
    def __init__(self, service: Service, address: Address, ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            App(service),
            http=Protocol,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
            ssl_certfile=address.certificate,
            ssl_keyfile=address.private_key,
        )
        super().__init__(config)
        self._ready = ready
        # Uvicorn raises a stop signal again once it has stopped. It must not cut off the last snapshot.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self.handle_exit)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # What start-up built lives for good. Frozen, it is left out of every later collection's pause.
        gc.collect()
        gc.freeze()
        # By default a collection would run several times in every group, over objects all still in use.
        gc.set_threshold(YOUNG_OBJECTS)
        await super().startup(sockets)
        self._ready()


def _check_certificate(address: Address) -> None:
    if address.certificate is None:
        if address.private_key:
            raise InputError("--tls-key needs --tls-cert.")
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(address.certificate, address.private_key)
    except OSError as error:
        raise InputError(
            f"Cannot use the TLS certificate {address.certificate} and its key: {error}"
        ) from error


def _bind(address: Address) -> socket.socket:
    """Not yet listening: a busy port fails early, and clients are refused until history is ready."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in address.host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address.host, address.port))
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {address.host} port {address.port}: {error.strerror}.") from error
    return listener


def _url(address: Address, listener: socket.socket) -> str:
    host = f"[{address.host}]" if ":" in address.host else address.host
    return f"{'https' if address.certificate else 'http'}://{host}:{listener.getsockname()[1]}"
