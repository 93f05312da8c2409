"""What a release stored must open, with the same scores, in every later one."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from service.running import Server, bodies

import fraudline

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize(
    "file", [file for folder in FOLDERS for file in sorted(folder.glob("*.fl"))], ids=lambda file: file.stem
)
def test_a_detector_file_gives_its_scores(file):
    scores = fraudline.load(file).score(file.parent / "new.csv", explain="none")["score"]
    # Networks round differently on other processors.
    assert scores.to_list() == pytest.approx(expected(file.parent)[file.stem], rel=1e-3)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_state_folder_keeps_its_decisions_and_goes_on(folder, tmp_path):
    stored = expected(folder)["state"]
    server = Server(shutil.copytree(folder / "state", tmp_path / "state"))
    try:
        for decision in stored["decided"]:
            assert decision.items() <= server.get(f"/v1/decisions/{decision['id']}").items()
        answers = server.decide(bodies(pl.read_csv(folder / "new.csv")))
    finally:
        server.kill()
    assert [answer["score"] for answer in answers] == pytest.approx(stored["next"])
