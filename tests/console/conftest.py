"""One server and one browser, shared by the console's tests."""

import os
import re
import shutil
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from console.visitor import CARD_START, PASSWORD, Visitor
from playwright.sync_api import sync_playwright
from service.running import SECRET, Server, bodies

import fraudline
from fraudline.schema.tokens import passes_luhn

ROWS, TRAINING_ROWS = 14_000, 10_000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def card_number(card_id):
    start = f"{CARD_START}{card_id[1:]:0>9}"
    return next(start + digit for digit in "0123456789" if passes_luhn(start + digit))


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("FRAUDLINE_SECRET", SECRET)


@pytest.fixture(scope="session")
def payments():
    """Simulated payments whose cards have full numbers."""
    simulated = fraudline.simulate(ROWS, 3)
    numbers = {card: card_number(card) for card in simulated["card_id"].unique()}
    return simulated.with_columns(pl.col("card_id").replace_strict(numbers))


@pytest.fixture(scope="session")
def rows(payments):
    return bodies(payments[TRAINING_ROWS:])


@pytest.fixture(scope="session")
def model(payments, tmp_path_factory):
    """Its training data lies beside it, as past.parquet."""
    path = tmp_path_factory.mktemp("console") / "model.fl"
    payments[:TRAINING_ROWS].write_parquet(path.with_name("past.parquet"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRAUDLINE_SECRET", SECRET)
        fraudline.train(path.with_name("past.parquet")).save(path)
    return path


@pytest.fixture(scope="session")
def server(model, rows):
    """It has decided on all of `rows`."""
    shared = Server(
        model.with_name("state"), model, "--data", model.with_name("past.parquet"), FRAUDLINE_NICE="0"
    )
    try:
        shared.decisions = shared.decide(rows)
        yield shared
    finally:
        shared.kill()


@pytest.fixture(scope="session")
def administrator(server):
    with Visitor(server.url) as visitor:
        visitor.accept(re.search(r"\S+/welcome\S+", server.printed)[0], name="ada")
        yield visitor


_numbers = count()


@pytest.fixture
def new_analyst(server, administrator):
    """Makes analysts who are signed in, each with a name of their own."""
    made = []

    def new_analyst():
        name = f"analyst{next(_numbers)}"
        page = administrator.post("/people", name=name, role="analyst")
        made.append(Visitor(server.url))
        made[-1].accept(re.search(r'value="(\S+/welcome\S+)"', page.text)[1], name=name)
        return made[-1]

    yield new_analyst
    for visitor in made:
        visitor.close()


@pytest.fixture
def analyst(new_analyst):
    return new_analyst()


@pytest.fixture
def payment(rows):
    """Makes a payment by a card that the server has not seen, unless one is given."""

    def payment(**changes):
        number = next(_numbers)
        return (
            rows[-1] | {"transaction_id": f"new-{number}", "card_id": card_number(f"C9{number:05}")} | changes
        )

    return payment


@pytest.fixture
def alert(server, payment):
    """Makes an alert: at this amount even the least risk is worth a review."""

    def alert(**changes):
        row = payment(**{"amount": 1e9} | changes)
        assert server.post("/v1/decisions", row)["action"] == "review"
        return row

    return alert


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, server):
    """A tab that confirms every question, and fails its test on any error in the browser's console."""
    errors = []
    with browser.new_context(base_url=server.url, viewport={"width": 1366, "height": 850}) as context:
        tab = context.new_page()
        tab.set_default_timeout(60_000)
        tab.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        tab.on("pageerror", errors.append)
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab
    assert not errors


@pytest.fixture
def sign_in(page):
    def sign_in(visitor):
        page.goto("/")
        page.get_by_label("Name").fill(visitor.name)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_role("heading", name="Overview").wait_for()

    return sign_in


@pytest.fixture(scope="session")
def axe():
    """The source of axe-core, from `npm install --no-save axe-core`."""
    default = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
    path = Path(os.environ.get("AXE_CORE", default))
    if not path.exists() and not os.environ.get("CI"):
        pytest.skip("axe-core is not installed.")
    return path.read_text()
