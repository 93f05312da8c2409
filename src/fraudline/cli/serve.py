"""`fraudline serve`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fraudline.cli.state import DEFAULT_STATE, State
from fraudline.service import limits

commands = typer.Typer()


@commands.command()
def serve(
    model: Annotated[
        Path | None, typer.Argument(metavar="MODEL", help="A detector file made by `train`.")
    ] = None,
    state: State = DEFAULT_STATE,
    observe: Annotated[
        bool, Option("--observe", help="Approve everything, and record the real choice.")
    ] = False,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 listens on every interface.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8000,
    tls_cert: Annotated[
        Path | None, Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, Option(metavar="FILE", help="Its private key, if not in the same file.")
    ] = None,
    retention_days: Annotated[
        float | None, Option(metavar="DAYS", help="Delete journal entries this long after they arrive.")
    ] = None,
    max_waiting: Annotated[
        int, Option(metavar="N", min=1, help="Answer 503 while this many transactions wait.")
    ] = limits.WAITING_TRANSACTIONS,
    snapshot_every: Annotated[
        int, Option(metavar="N", min=1, help="Journal entries between snapshots of history.")
    ] = limits.SNAPSHOT_EVERY,
) -> None:
    """Decide on payments over HTTP, and keep every decision.

    MODEL seeds an empty state folder. After that, the folder's own model and history are used.
    """
    if retention_days is not None and not retention_days > 0:
        raise typer.BadParameter("it must be above 0.", param_hint="--retention-days")
    from fraudline.service import server
    from fraudline.service.logs import log_to_stderr
    from fraudline.service.service import Settings

    log_to_stderr()
    settings = Settings(state, observe, retention_days, snapshot_every, max_waiting)
    server.serve(model, settings, server.Address(host, port, tls_cert, tls_key), announce)


def announce(url: str, first_key: str | None) -> None:
    if first_key:
        print(f"Your API key, shown only this once: {first_key}")
    print(f"Serving at {url} (the API is described at {url}/docs)", flush=True)
