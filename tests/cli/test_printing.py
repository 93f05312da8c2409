import json
from dataclasses import replace

import numpy as np
from report_pages import Page, summary_with

from fraudline.cli.findings import show_findings
from fraudline.cli.summary import print_roles, print_summary, show_summary
from fraudline.evaluation.findings import Findings, Section, Table
from fraudline.evaluation.intervals import Estimate


def test_findings_are_printed_and_written(tmp_path, capsys):
    table = Table(["Method", "AP"], [["boosted", Estimate(0.8, 0.7, 0.9)]])
    data = {"ap": np.float32(0.5), "undefined": [np.nan, np.inf], "range": Estimate(1, 0, 2)}
    show_findings(
        Findings("Two methods", [Section("Ranking", [table])], data), tmp_path / "r.html", tmp_path / "r.json"
    )
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("Two methods", "boosted", "0.800", "0.700 to 0.900", "r.html"))
    assert "0.700 to 0.900" in Page(tmp_path / "r.html").pieces
    assert json.loads((tmp_path / "r.json").read_text()) == {
        "ap": 0.5,
        "undefined": [None, None],
        "range": {"value": 1, "low": 0, "high": 2},
    }


def test_the_summary_prints_the_figures_that_its_json_holds(tmp_path, capsys):
    show_summary(summary_with("total"), json_path=tmp_path / "r.json")
    written = json.loads((tmp_path / "r.json").read_text())
    assert written["roles"] == {"total": "amount"}
    assert f"{written['metrics']['average_precision']:.3f}" in capsys.readouterr().out


def test_users_text_is_neither_markup_nor_terminal_codes(capsys):
    summary = summary_with("[/bold][red]:smile:\x1b[2J")
    print_roles(summary.columns)
    print_summary(summary)
    printed = capsys.readouterr().out
    assert printed.count("[/bold][red]:smile:") == 4
    assert "\x1b" not in printed


def test_with_no_assessment_the_reason_is_printed(capsys):
    print_summary(replace(summary_with(), assessment=None, why_not_assessed="Too few frauds."))
    printed = capsys.readouterr().out
    assert "Too few frauds." in printed
    assert "Average precision" not in printed
