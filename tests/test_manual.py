"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from fraudline.detector.options import read_options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readmes_main_job_runs(tmp_path):
    (commands,) = (block for block in blocks("README.md", "sh") if "fraudline train" in block)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert (tmp_path / "report.html").stat().st_size > 10_000
    assert (tmp_path / "scored.csv").read_text().startswith("transaction_id,score,action,reasons")


@pytest.mark.parametrize("page", ["training.md", "compare.md", "simulator.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = blocks(f"docs/{page}", "python")
    assert examples
    for example in examples:
        exec(example, {})


def test_the_documented_defaults_are_the_real_ones():
    (config,) = blocks("docs/training.md", "toml")
    options = read_options(config=tomllib.loads(config))
    model = options.method_named().steps[-1]
    assert model.settings == {name: getattr(model.load()(), name) for name in model.settings}
    assert options.costs == read_options().costs
