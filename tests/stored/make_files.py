"""Add the files of a new format to this folder. Those of earlier formats are never made again.

PYTHONPATH=tests python tests/stored/make_files.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

from methods.test_contract import SMALL
from service.running import FRAUDLINE, Server, bodies, environment

import fraudline
from fraudline.detector.detector import FORMAT

FOLDER = Path(__file__).parent / f"format_{FORMAT}"
# Between them, these store every kind of step and model that a method can have.
METHODS = (
    *("boosted", "logistic", "svm", "xgboost", "rusboost", "elm-smote", "qmlrdpfe"),
    *("mlp-smote", "transformer-gagan", "bigru-smotetomek", "tiered", "cso-dcnn"),
)


def main():
    FOLDER.mkdir()
    traffic = fraudline.simulate(2100, 0).select(
        "transaction_id", "time", "card_id", "channel", "amount", "is_fraud", "reported_at"
    )
    past, served, new = traffic[:2000], traffic[2000:2050], traffic[2050:]
    new.write_csv(FOLDER / "new.csv")
    expected = {}
    for method in METHODS:
        detector = fraudline.train(past, method=method, settings=SMALL.get(method))
        detector.save(FOLDER / f"{method}.fl")
        expected[method] = detector.score(new, explain="none")["score"].to_list()

    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch) / "state", FOLDER / "boosted.fl")
        decided = server.decide(bodies(served))
        server.post("/v1/labels", [{"id": decided[0]["id"], "fraud": True}])
        backup = [*FRAUDLINE, "backup", "--state", server.state, "-o", FOLDER / "state"]
        subprocess.run(backup, check=True, env=environment())
        expected["state"] = {"decided": decided, "next": [it["score"] for it in server.decide(bodies(new))]}
        server.stop()
    (FOLDER / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
