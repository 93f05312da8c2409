"""Open-loop latency while the service retrains, activates and rolls back, against the same load with no change."""

import argparse
import json
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from administering import Administrator, administered
from open_loop import offer
from workload import FOLDER, MODEL, ORDINARY, PAST, prepare

SLICE = FOLDER / "slice.jsonl"


def load(port: int, payments: Path, rate: float, seconds: float) -> list[tuple[float, bytes]]:
    return list(offer(port, payments, rate, seconds))


def retrain(server: Administrator, until: float) -> str:
    started = time.monotonic()
    server.retrain()
    if time.monotonic() > until:
        print("Retraining outlasted the load. Raise --seconds to measure its end too.")
    return f"retrained in {time.monotonic() - started:.0f} s"


def switch(server: Administrator, until: float) -> str:
    challenger, switches = server.get("/v1/models")["models"][0]["id"], 0
    while time.monotonic() < until - 2:
        for path, body in (("activate", {"id": challenger}), ("rollback", None)):
            time.sleep(1)
            server.post(f"/v1/models/{path}", body)
            switches += 1
    return f"{switches} switches"


def stored_decisions(server: Administrator) -> float:
    return sum(map(float, re.findall(r"^fraudline_decisions_total\S+ (\S+)", server.metrics(), re.MULTILINE)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=2_000)
    parser.add_argument("--seconds", type=int, default=8)
    options = parser.parse_args()
    prepare()
    phases = {
        "no change": None,
        "retraining": retrain,
        "activate and roll back": switch,
        "no change again": None,
    }
    p99s, answered = {}, 0
    with (
        administered(MODEL, "--data", PAST, "--check-every", "1h") as server,
        ProcessPoolExecutor(1) as client,
        ORDINARY.open() as payments,
    ):
        for title, change in phases.items():
            seconds = options.seconds * (6 if change is retrain else 1)
            SLICE.write_text("".join(next(payments) for _ in range(options.rate * (seconds + 1))))
            loading = client.submit(load, server.port, SLICE, options.rate, seconds)
            done = change(server, time.monotonic() + seconds) if change else ""
            latencies, responses = zip(*loading.result(), strict=True)
            answers = [
                json.loads(it.partition(b"\r\n\r\n")[2]) for it in responses if it.startswith(b"HTTP/1.1 200")
            ]
            answered += len(answers)
            p50, p99s[title], worst = 1000 * np.percentile(latencies, [50, 99, 100])
            print(
                f"{title:23} {len(responses):7,} requests, {len(responses) - len(answers)} failed, "
                f"{len({answer['model'] for answer in answers})} models   p50 {p50:4.1f}   p99 {p99s[title]:5.1f}   "
                f"worst {worst:5.1f} ms   {done}",
                flush=True,
            )
        print(f"{answered - stored_decisions(server):.0f} of {answered:,} answers were not committed.")
    quiet = min(p99s.pop("no change"), p99s.pop("no change again"))
    for title, p99 in p99s.items():
        print(f"p99 during {title}: {p99 / quiet:.2f} times the lower quiet one (target: at most 2).")


if __name__ == "__main__":
    main()
