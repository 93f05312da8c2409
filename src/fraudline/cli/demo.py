"""`fraudline demo`."""

import logging
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fraudline.cli.serve import announce
from fraudline.progress import task

if TYPE_CHECKING:
    import polars as pl

commands = typer.Typer()

TRAINING_SHARE = 0.8
TALLY_EVERY = 1_000


@commands.command()
def demo(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The default is any free port.")
    ] = 0,
    rate: Annotated[int, typer.Option(metavar="N", min=1, help="Payments a second.")] = 100,
    rows: Annotated[
        int, typer.Option(metavar="N", min=10_000, help="How many payments to simulate.")
    ] = 150_000,
) -> None:
    """Simulate payments, train on the earlier ones, and send the rest to a live service. Ctrl-C ends it."""
    import fraudline
    from fraudline.service import server
    from fraudline.service.keys import environment_key
    from fraudline.service.logs import log_to_stderr
    from fraudline.service.service import Settings

    with task("Simulating payments"):
        payments = fraudline.simulate(rows)
    past = payments.head(round(rows * TRAINING_SHARE))
    detector = fraudline.train(past)
    print(f"Trained on {len(past):,} simulated payments, of which {past['is_fraud'].sum():,} were fraud.")

    def start_traffic(url: str, first_key: str | None) -> None:
        announce(url, first_key)
        print(
            f"Sending {rate} more a second, and showing alerts. Ctrl-C ends the demo and deletes its files.\n"
        )
        arguments = (url, first_key or environment_key(), payments[len(past) :], rate)
        threading.Thread(target=_show_traffic, args=arguments, daemon=True).start()

    log_to_stderr(logging.WARNING)
    with tempfile.TemporaryDirectory(prefix="fraudline-demo-") as folder:
        model = Path(folder) / "model.fl"
        detector.save(model)
        server.serve(model, Settings(Path(folder) / "state"), server.Address(port=port), start_traffic)


def _show_traffic(url: str, key: str, payments: "pl.DataFrame", rate: int) -> None:
    from fraudline.service.demo_traffic import send_traffic

    seen: Counter[tuple[bool, bool]] = Counter()
    for count, (payment, decision) in enumerate(send_traffic(url, key, payments, rate), 1):
        is_fraud, is_alert = bool(payment["is_fraud"]), decision["action"] != "approve"
        seen[is_fraud, is_alert] += 1
        if is_alert:
            print(
                f"{decision['id']}  {payment['amount']:>9,.2f}  score {decision['score']:.2f}  "
                f"{decision['action']:7}  (truly {'fraud' if is_fraud else 'honest'})\n"
                f"    {decision['reasons'][0]}",
                flush=True,
            )
        if count % TALLY_EVERY == 0 or count == len(payments):
            print(
                f"-- {count:,} payments: {seen[True, True]} frauds caught, {seen[True, False]} missed, "
                f"{seen[False, True]} false alerts",
                flush=True,
            )
    if seen.total() == len(payments):
        print("That was the last payment. The service runs on until Ctrl-C.", flush=True)
