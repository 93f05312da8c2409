"""The detector, the payments and the server processes that the service's benchmarks share."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

import fraudline

KEY = "a-key-for-benchmarks"
ROWS, TRAINING_ROWS = 1_000_000, 300_000
FOLDER = Path(tempfile.gettempdir()) / "fraudline-service-benchmark"
MODEL = FOLDER / "model.fl"
PAST = FOLDER / "past.parquet"
# One distinct payment a line, in time order.
ORDINARY = FOLDER / "ordinary.jsonl"
HOT_MERCHANT = FOLDER / "hot_merchant.jsonl"
MANY_ALERTS = FOLDER / "many_alerts.jsonl"


def prepare() -> None:
    """Simulate and train, once. Delete FOLDER to do it again."""
    if MODEL.exists():
        return
    FOLDER.mkdir(exist_ok=True)
    payments = fraudline.simulate(ROWS)
    payments[:TRAINING_ROWS].write_parquet(PAST)
    live = payments[TRAINING_ROWS:].drop("is_fraud", "reported_at")
    live = live.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    place = pl.int_range(pl.len())
    live.write_ndjson(ORDINARY)
    hot = pl.when(place % 2 == 0).then(pl.col("merchant_id").mode().min()).otherwise("merchant_id")
    live.with_columns(merchant_id=hot).write_ndjson(HOT_MERCHANT)
    huge = pl.when(place % 5 == 0).then(pl.col("amount") * 1e5).otherwise("amount")
    live.with_columns(amount=huge).write_ndjson(MANY_ALERTS)
    fraudline.train(PAST).save(MODEL)


@contextmanager
def running(*command: object) -> Iterator[tuple[int, subprocess.Popen[bytes]]]:
    """A Python server on a free loopback port, once it listens. It is killed afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = (FOLDER / "servers.log").open("a")
    process = subprocess.Popen(
        [sys.executable, *map(str, command), "--port", str(port)],
        env=os.environ | {"FRAUDLINE_API_KEY": KEY},
        cwd=Path(__file__).parent,
        stdout=subprocess.DEVNULL,
        stderr=log,
    )
    try:
        while not _listens(port):
            if process.poll() is not None:
                raise SystemExit(f"{process.args} ended with status {process.returncode}: see {log.name}")
            time.sleep(0.02)
        yield port, process
    finally:
        process.kill()
        process.wait()
        log.close()


@contextmanager
def ours(state: str | None = None) -> Iterator[tuple[int, subprocess.Popen[bytes]]]:
    """`fraudline serve` with its defaults, on a new state folder unless one is given."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as fresh:
        main = "from fraudline.cli.app import main; main()"
        with running("-c", main, "serve", MODEL, "--state", state or fresh) as server:
            yield server


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    prepare()
