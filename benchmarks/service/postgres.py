"""The service on PostgreSQL: its rate against SQLite's, what a decision costs, and how long a failover takes.

It starts a PostgreSQL cluster of its own, with the package's default settings.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil
from throughput import wrk
from workload import FOLDER, KEY, MODEL, ORDINARY, ours, prepare, running

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from service.database import Cluster

MAIN = "from fraudline.cli.app import main; main()"
LOADS = {"64 connections": (64, 0), "one connection": (1, 0), "batches of 500": (4, 500)}


def join(servers: ExitStack, database: str) -> tuple[int, subprocess.Popen[bytes]]:
    scratch = servers.enter_context(tempfile.TemporaryDirectory(dir=FOLDER))
    return servers.enter_context(
        running("-c", MAIN, "serve", MODEL, "--state", scratch, "--database", database)
    )


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living or ended."""
    process, total = psutil.Process(pid), 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def wal_bytes(cluster: Cluster) -> int:
    return int(cluster.as_admin("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0])


def measure(title: str, port: int, seconds: int, load: tuple[int, int], pids: dict[str, int]) -> float:
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    rate, p99 = wrk(port, seconds, load[0], ORDINARY, load[1])
    costs = (
        f"{name} {(cpu_seconds(pid) - before[name]) / rate / seconds * 1e6:.0f}" for name, pid in pids.items()
    )
    print(f"{title:38} {rate:7,.0f} a second  p99 {p99:5.1f} ms  CPU µs each: {', '.join(costs)}", flush=True)
    return rate


def rates(cluster: Cluster, seconds: int) -> None:
    for name, load in LOADS.items():
        with ours() as (port, process):
            local = measure(f"SQLite, {name}", port, seconds, load, {"writer": process.pid})
        with ExitStack() as servers:
            port, process = join(servers, cluster.new_database())
            pids = {"writer": process.pid, "database": cluster.process.pid}
            before = wal_bytes(cluster)
            shared = measure(f"PostgreSQL, {name}", port, seconds, load, pids)
            wal = (wal_bytes(cluster) - before) / shared / seconds
        print(
            f"  {shared / local:.2f} of SQLite's rate (target: 0.5), and {wal:,.0f} bytes of WAL a decision"
        )


def first_answer(*ports: int) -> float:
    """Seconds until one of these servers makes a decision."""
    started = time.monotonic()
    with ORDINARY.open() as lines:
        body = next(lines).replace('"T', f'"{started}-', 1)
    with httpx.Client(headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as client:
        while not any(
            client.post(f"http://127.0.0.1:{port}/v1/decisions", content=body).is_success for port in ports
        ):
            time.sleep(0.02)
    return time.monotonic() - started


def under_load(port: int, seconds: int) -> threading.Thread:
    def load() -> None:
        with suppress(SystemExit):  # requests are meant to fail
            wrk(port, seconds, 64, ORDINARY, 0)

    thread = threading.Thread(target=load)
    thread.start()
    return thread


def failovers(cluster: Cluster, seconds: int) -> None:
    with ExitStack() as servers:
        database = cluster.new_database()
        (port, writer), (_, standby) = join(servers, database), join(servers, database)
        pids = {"writer": writer.pid, "database": cluster.process.pid, "standby": standby.pid}
        measure("PostgreSQL with a standby", port, seconds, LOADS["64 connections"], pids)
    for fault in (signal.SIGKILL, signal.SIGSTOP):
        with ExitStack() as servers:
            database = cluster.new_database()
            (port, writer), (other, _) = join(servers, database), join(servers, database)
            load = under_load(port, seconds + 1)
            time.sleep(seconds)
            writer.send_signal(fault)
            print(
                f"{fault.name} under full load: the standby answered after {first_answer(other):.2f} s (target: 5)"
            )
            load.join()
            if fault is signal.SIGSTOP:
                cluster.stop()
                cluster.start()
                print(
                    f"PostgreSQL restarted: answers came {first_answer(other):.2f} s after it took connections"
                )


def main() -> None:
    parts = {"rates": rates, "failovers": failovers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; the default is all")
    parser.add_argument("--seconds", type=int, default=5)
    options = parser.parse_args()
    prepare()
    with closing(Cluster()) as cluster:
        for name in options.parts or parts:
            parts[name](cluster, options.seconds)


if __name__ == "__main__":
    main()
