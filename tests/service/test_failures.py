"""A full disk, overload, a second server, and stopping."""

import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from service.running import FRAUDLINE, environment, eventually

import fraudline


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_full_disk_gives_503_and_no_unstored_answer_then_recovers(start, model, rows, log_of):
    server = start()
    answers = server.decide(rows[:100])
    wal = server.state / "journal.sqlite-wal"
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (wal.stat().st_size + 100_000, -1))
    # The journal fills up part of the way through these.
    while (response := server.client.post("/v1/decisions/batch", json=rows[len(answers) :][:20])).is_success:
        answers += response.json()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (10_000, -1))

    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert server.client.post("/v1/decisions", json=rows[len(answers)]).status_code == 503
    assert server.client.get("/healthz").status_code == 503
    assert server.get(f"/v1/decisions/{answers[-1]['id']}")["score"] == answers[-1]["score"]

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    eventually(lambda: server.client.get("/healthz").is_success)
    # These go on past the rows that were refused, which must have left no trace in history.
    refused = len(answers)
    stored = {entry.id for entry in log_of(server.state)}
    accepted = [row for row in rows[:1000] if row["transaction_id"] in stored] + rows[refused + 20 : 1000]
    assert {answer["id"] for answer in answers} <= stored
    detector = fraudline.load(model)
    expected = detector.decide_rows([detector.schema.clean_row(row) for row in accepted])
    server.decide(accepted)
    features = [entry.features for entry in log_of(server.state) if entry.kind == "decision"]
    assert features == [values.tobytes() for values in expected.features]


def test_a_second_server_on_the_same_folder_is_refused(server, model, fresh):
    command = [*FRAUDLINE, "serve", model, "--state", server.state, "--port", "0"]
    second = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=120)
    assert second.returncode == 2
    assert "in use by another server" in second.stderr
    server.post("/v1/decisions", fresh())


def test_overload_is_refused_at_once_and_a_stop_finishes_what_was_accepted(start, rows, log_of):
    server = start("--max-waiting", "4")
    with ThreadPoolExecutor(4) as pool, closing(sqlite3.connect(server.state / "journal.sqlite")) as stall:
        stall.execute("BEGIN IMMEDIATE")  # the writer now waits, as it would for a slow disk
        accepted = [pool.submit(server.post, "/v1/decisions", row) for row in rows[:4]]
        eventually(lambda: server.metric("waiting") == 4)
        refused = server.client.post("/v1/decisions", json=rows[4])
        assert (refused.status_code, refused.json()["error"]) == (503, "overloaded")
        assert refused.headers["Retry-After"] == "1"
        eventually(lambda: server.client.get("/healthz").status_code == 503)
        assert not any(request.done() for request in accepted)

        server.process.terminate()
        time.sleep(0.3)
        stall.rollback()
        answered = {request.result()["id"] for request in accepted}
    assert server.process.wait(60) == 0
    assert {entry.id for entry in log_of(server.state)} == answered
    assert [line["event"] for line in server.log()][-2:] == ["snapshot", "stopped"]


def test_reasons_that_a_crash_cut_off_are_added_after_it(start, rows):
    server = start()
    row = rows[0] | {"amount": 9e6}
    first = server.post("/v1/decisions", row)
    server.kill()
    with closing(sqlite3.connect(server.state / "journal.sqlite")) as journal, journal:
        journal.execute("UPDATE log SET reasons = NULL")
    server = start()
    assert eventually(lambda: server.get(f"/v1/decisions/{first['id']}")["reasons"]) == first["reasons"]
    assert server.post("/v1/decisions", row) == first


def test_mistakes_in_starting_are_named(command, model, server, tmp_path, monkeypatch):
    serve = ("serve", "--state", tmp_path / "state")
    assert "holds no journal" in command(*serve, status=2)
    assert "missing.fl" in command(*serve, tmp_path / "missing.fl", "--port", 0, status=2)
    assert "Cannot listen" in command(*serve, model, "--port", server.url.rpartition(":")[2], status=2)
    assert "TLS certificate" in command(*serve, model, "--tls-cert", model, status=2)
    monkeypatch.setenv("FRAUDLINE_SECRET", "another")
    assert "another secret" in command(*serve, model, "--port", 0, status=2)
