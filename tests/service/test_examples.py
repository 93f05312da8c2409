"""The examples in the docs."""

import json
import re
import socket
import subprocess
from contextlib import closing
from pathlib import Path

from service.running import environment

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
