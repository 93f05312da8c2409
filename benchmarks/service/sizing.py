"""What an event and an entity cost in memory, and a decision on disk. Times are processor seconds."""

import gc
import tempfile
import time
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl
from postgres import Cluster
from throughput import wrk
from workload import FOLDER, MODEL, ORDINARY, PAST, ours, prepare

import fraudline
from fraudline.detector.archive import write_archive
from fraudline.service.journal.opening import open_journal
from fraudline.service.moving import move
from fraudline.service.replay import catch_up

# Arrays grow in steps, so one size would say little.
SIZES = (100_000, 150_000, 200_000, 250_000)


def history_of(rows: pl.DataFrame):
    trained = fraudline.load(MODEL)
    detector = replace(trained, history=trained.featurizer.new_history())
    for part in trained.schema.clean(rows).iter_slices(5_000):
        detector.remember(part.to_dicts(), part["transaction_id"].to_list())
    return detector.history


def rebuilt_bytes(history) -> int:
    """Its memory as a server has it after a start, before any spare room has been used."""
    state = history.to_state()
    gc.collect()
    tracemalloc.start()
    history.restore(state)
    history.build()
    history.knows(["any"])
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return used


def memory() -> None:
    past = pl.read_parquet(PAST)
    per_event, per_card = [], []
    history_of(past[:1_000]).build()  # loads the kernels
    for size in SIZES:
        rows = past[:size]
        usual = history_of(rows)
        all_new = history_of(rows.with_columns(card_id="transaction_id"))
        usual_bytes, cards = rebuilt_bytes(usual), rows["card_id"].n_unique()
        per_event.append(usual_bytes / len(usual))
        per_card.append((rebuilt_bytes(all_new) - usual_bytes) / (len(all_new) - cards))
        print(f"{len(usual):,} kept events of {cards:,} cards: {per_event[-1]:.0f} bytes an event, ", end="")
        print(f"and {per_card[-1]:.0f} more for each further card", flush=True)
    state, started = usual.to_state(), time.process_time()
    usual.restore(state)
    usual.build()
    print(f"Rebuilding from a snapshot: {(time.process_time() - started) / len(usual) * 1e6:.1f} µs an event")
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        write_archive(state, Path(folder) / "snapshot")
        print(f"A snapshot: {(Path(folder) / 'snapshot').stat().st_size / len(usual):.0f} bytes an event")


def disk() -> None:
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder, closing(Cluster()) as cluster:
        with ours(folder) as (port, _):
            wrk(port, 4, 2, ORDINARY, 500)
        with closing(open_journal(Path(folder))) as journal:
            decisions = journal.sql.value("SELECT count(*) FROM log WHERE kind = 'decision'")
            size = journal.sql.value("SELECT sum(pgsize) FROM dbstat WHERE name GLOB 'log*'")
            print(f"SQLite: {size / decisions:,.0f} bytes a decision, over {decisions:,}")
        database = cluster.new_database()
        move(folder, database)
        with closing(open_journal(Path(folder), database)) as journal:
            size = journal.sql.value("SELECT pg_total_relation_size('log')")
            print(f"PostgreSQL: {size / decisions:,.0f} bytes a decision")
            detector = fraudline.load(MODEL)
            detector.warm()
            started = time.process_time()
            entries = catch_up(detector, journal, after=0)
            print(
                f"Replaying from PostgreSQL: {(time.process_time() - started) / entries * 1e6:.0f} µs an entry"
            )


if __name__ == "__main__":
    prepare()
    memory()
    disk()
