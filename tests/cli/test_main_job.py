import json
import resource
import signal
import subprocess
import sys

import polars as pl
import pytest

import fraudline


def assert_one_clear_message(result, *words):
    assert result.returncode == 2
    assert len(result.stderr.strip().splitlines()) == 1
    assert all(word in result.stderr for word in words), result.stderr


def test_train_score_and_evaluate(run_fraudline, traffic, tmp_path):
    traffic.head(10_000).write_csv(tmp_path / "past.csv")
    traffic.tail(2000).write_csv(tmp_path / "new.csv")

    trained = run_fraudline(
        "train", "past.csv", "-o", "m.fl", "--report", "r.html", "--json", "t.json", cwd=tmp_path
    )
    scored = run_fraudline("score", "m.fl", "new.csv", "-o", "scored.csv", cwd=tmp_path)
    evaluated = run_fraudline("evaluate", "m.fl", "new.csv", "--json", "e.json", cwd=tmp_path)

    assert [it.stderr for it in (trained, scored, evaluated)] == ["", "", ""]
    assert "payer" in trained.stdout
    assert "goes on from" in scored.stdout
    assert "Average precision" in (tmp_path / "r.html").read_text()
    for name in ("t.json", "e.json"):
        figures = json.loads((tmp_path / name).read_text())
        assert figures["roles"]["card_id"] == "entity"
        assert figures["metrics"]["roc_auc"] > 0.8
    expected = fraudline.load(tmp_path / "m.fl").score(traffic.tail(2000))["score"]
    assert pl.read_csv(tmp_path / "scored.csv")["score"].equals(expected)


def test_a_file_as_a_spreadsheet_saves_it_gives_the_clean_files_scores(detector_file, traffic, tmp_path):
    new = traffic.tail(300).with_columns(pl.col("amount") * 128)
    detector = fraudline.load(detector_file)
    european = new.write_csv(separator=";", decimal_comma=True).replace("amount", " Amount ")
    dollars = new.with_columns(pl.col("amount").map_elements("${:,.2f}".format, pl.String)).write_csv()
    for text in (european, dollars):
        text = "\ufeffPayments export\n\n" + text.replace("\n", "\n\n", 3)
        (tmp_path / "saved.csv").write_text(text, newline="\r\n")
        assert detector.score(tmp_path / "saved.csv").equals(detector.score(new))


def test_a_formula_stays_text_in_csv_output(run_fraudline, detector_file, traffic, tmp_path):
    traffic.tail(1).with_columns(transaction_id=pl.lit("=1+1")).write_csv(tmp_path / "new.csv")
    run_fraudline("score", detector_file, "new.csv", "-o", "out.csv", cwd=tmp_path)
    assert pl.read_csv(tmp_path / "out.csv")["transaction_id"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda new: new.drop("amount"), ["amount", "new.csv"]),
        (lambda new: new.rename({"merchant_id": "merchant_ids"}), ["merchant_id"]),
        (lambda new: new.with_columns(time=pl.lit("last Tuesday")), ["time", "last Tuesday", "row 2"]),
        (lambda new: new.with_columns(time=pl.lit("01/02/2025 10:00")), ["time", "01/02/2025"]),
    ],
    ids=["missing column", "renamed column", "unreadable date", "day or month"],
)
def test_bad_data_gives_one_message_and_leaves_earlier_output(
    spoil, words, run_fraudline, detector_file, traffic, tmp_path
):
    spoil(traffic.tail(20)).write_csv(tmp_path / "new.csv")
    (tmp_path / "out.csv").write_text("earlier")
    assert_one_clear_message(
        run_fraudline("score", detector_file, "new.csv", "-o", "out.csv", cwd=tmp_path), *words
    )
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_cut_off_detector_and_an_output_over_an_input_are_refused(run_fraudline, detector_file, tmp_path):
    (tmp_path / "cut.fl").write_bytes(detector_file.read_bytes()[:5000])
    assert_one_clear_message(
        run_fraudline("score", "cut.fl", "a.csv", "-o", "b.csv", cwd=tmp_path), "cut.fl", "cut off"
    )
    assert_one_clear_message(
        run_fraudline("score", "cut.fl", "a.csv", "-o", "./a.csv", cwd=tmp_path), "a.csv"
    )


def test_a_full_disk_leaves_the_earlier_detector_whole(run_fraudline, detector_file, traffic, tmp_path):
    traffic.head(4000).write_parquet(tmp_path / "past.parquet")
    (tmp_path / "m.fl").write_text("earlier")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    result = run_fraudline("train", "past.parquet", "-o", "m.fl", cwd=tmp_path, preexec_fn=limit_file_size)

    assert_one_clear_message(result, "Cannot write m.fl")
    assert (tmp_path / "m.fl").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.fl", "past.parquet"]


def test_ctrl_c_gives_one_message_and_leaves_the_earlier_detector_whole(traffic, tmp_path):
    traffic.write_parquet(tmp_path / "past.parquet")
    (tmp_path / "m.fl").write_text("earlier")
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "fraudline", "train", "past.parquet", "-o", "m.fl"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]

    assert (process.returncode, errors) == (130, "Interrupted. No file was left half written.\n")
    assert (tmp_path / "m.fl").read_text() == "earlier"


def test_help_imports_no_heavy_library():
    code = "import sys, fraudline.cli.app; print(sorted({'numpy', 'polars', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
