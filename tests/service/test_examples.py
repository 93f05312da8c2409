"""The examples in the docs, and the demo."""

import json
import re
import signal
import socket
import subprocess
from contextlib import closing
from pathlib import Path

from service.running import FRAUDLINE, environment

PAGE = (Path(__file__).parents[2] / "docs" / "service.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_curl_examples(server):
    variables = environment(FRAUDLINE_URL=server.url, no_proxy="127.0.0.1")
    commands = [command for block in examples("bash") for command in block.split("\n\n")]
    decision, receipt, stored = (
        json.loads(
            subprocess.run(["sh", "-c", command], env=variables, capture_output=True, check=True).stdout
        )
        for command in commands
    )
    assert receipt == {"accepted": 1, "repeated": 0, "unknown": []}
    assert (stored["score"], stored["label"]["fraud"]) == (decision["score"], True)


def test_the_python_example_and_its_fallback(server, monkeypatch):
    for name, value in environment(FRAUDLINE_URL=server.url, no_proxy="127.0.0.1").items():
        monkeypatch.setenv(name, value)
    (code,) = examples("python")
    example = {}
    exec(code, example)
    with closing(example["client"]) as client:
        action = example["action_for"](example["payment"], seconds=60)
        assert action == server.get("/v1/decisions/order-1002")["action"]
        with socket.create_server(("127.0.0.1", 0)) as silent:
            client.base_url = f"http://127.0.0.1:{silent.getsockname()[1]}"
            assert example["action_for"]({"amount": 500}) == "review"


def test_the_demo_shows_alerts_and_cleans_up(tmp_path):
    command = [*FRAUDLINE, "demo", "--rows", "10000", "--rate", "5000"]
    variables = environment(FRAUDLINE_API_KEY=None, TMPDIR=str(tmp_path))
    with subprocess.Popen(
        command, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as demo:
        printed = ""
        try:
            for line in demo.stdout:
                printed += line
                assert "Traceback" not in line
                if "last payment" in line:
                    break
        finally:
            demo.send_signal(signal.SIGINT)
            printed += demo.stdout.read()
    assert demo.returncode == 0, printed
    assert all(
        words in printed for words in ("Serving at http://127.0.0.1:", "fl_", "truly fraud", "2,000 payments")
    )
    assert not list(tmp_path.glob("fraudline-demo-*"))
