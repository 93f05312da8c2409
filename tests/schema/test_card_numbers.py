import json

import polars as pl
import pytest

from fraudline.errors import InputError
from fraudline.schema.inference import infer_schema
from fraudline.schema.label_file import read_labels
from fraudline.schema.overrides import Overrides
from fraudline.schema.schema import Schema
from fraudline.schema.tokens import Tokeniser, passes_luhn

# The card networks' published test numbers.
NUMBERS = ["4111111111111111", "5555555555554444", "378282246310005", "6011111111111117"]


@pytest.fixture
def table(payments, make):
    return payments.drop("card_id").with_columns(pan=pl.Series(make.pick(*NUMBERS)))


def test_luhn():
    assert all(map(passes_luhn, NUMBERS))
    assert not passes_luhn("4111111111111112")


def test_tokens_never_change():
    # Detectors and journals hold them.
    assert Tokeniser().token(NUMBERS[0]) == "411111**1111_nmgimmppookinpoaicdd"


@pytest.mark.parametrize("name", ["pan", "field 9"])
@pytest.mark.parametrize(
    "stored", [pl.col("pan"), pl.col("pan").cast(pl.Int64), pl.col("pan").str.replace_all(r"(\d{4})", "$1 ")]
)
def test_a_card_number_becomes_a_token_and_an_issuer(table, name, stored):
    written = table.with_columns(stored).rename({"pan": name})
    schema = infer_schema(written)
    clean = schema.clean(written)
    assert name in schema.entities
    assert f"{name}_issuer" in schema.categories
    assert clean[f"{name}_issuer"].to_list() == [number[:6] for number in table["pan"]]
    assert clean[name].to_list() == [schema.clean_value(name, number) for number in table["pan"]]
    assert clean[name].n_unique() == 4
    assert schema.clean_row(written.row(0, named=True)) == clean.row(0, named=True)
    assert_frame_has_no_number(clean, schema)


def assert_frame_has_no_number(clean, schema):
    everything = clean.write_csv() + json.dumps(schema.to_state())
    assert not any(number in everything for number in NUMBERS)


@pytest.mark.parametrize(
    ("stored", "overrides"),
    [
        ("VISA " + pl.col("pan"), Overrides()),
        (pl.when(pl.col("is_fraud") == 1).then("pan").otherwise(pl.lit("wallet")), Overrides()),
        (pl.col("pan"), Overrides(roles={"paid with": "numeric"})),
        (pl.col("pan"), Overrides(roles={"paid with": "category"})),
        (pl.col("pan"), Overrides(id="paid with")),
    ],
)
def test_no_role_or_wrapping_lets_a_number_through(table, stored, overrides):
    written = table.with_columns(stored.alias("paid with")).drop("pan")
    schema = infer_schema(written, overrides)
    assert_frame_has_no_number(schema.clean(written), schema)


def test_a_message_never_holds_a_number(table):
    with pytest.raises(InputError, match=r"\*\*\*\*1111") as error:
        infer_schema(table).clean_row({"time": f"on {NUMBERS[0]}", "amount": 1, "pan": None})
    assert NUMBERS[0] not in str(error.value)


def test_other_long_ids_are_left_alone(payments, make):
    table = payments.with_columns(merchant_id=make.numbers(4 * 10**15 + 200, 4 * 10**15))
    assert infer_schema(table).secret_check is None


def card_numbers(make):
    stems = map(str, make.numbers(5 * 10**14, 4 * 10**14))
    return [next(stem + last for last in "0123456789" if passes_luhn(stem + last)) for stem in stems]


@pytest.mark.parametrize(
    "written",
    [
        lambda number, row: number,
        lambda number, row: int(number),
        lambda number, row: f"{number}-{row}",
        lambda number, row: f"{row}-{number}",
        lambda number, row: f"{number}{row:06}",
        lambda number, row: f"{row}{number}",
        lambda number, row: f"VISA{number}",
        lambda number, row: f"T-{number[:4]} {number[4:8]} {number[8:12]} {number[12:]} {row}",
        lambda number, row: number if row % 3 == 0 else str(4 * 10**15 + row),
    ],
)
def test_ids_with_card_numbers_become_tokens_that_still_match(payments, make, written):
    ids = [written(number, row) for row, number in enumerate(card_numbers(make))]
    table = payments.with_columns(transaction_id=pl.Series(ids))
    schema = infer_schema(table)
    tokens = schema.clean(table)[schema.id]
    assert tokens.str.contains(r"^(\d{6}\*\*\d{4}|token)_[a-p]{20}$").all()
    assert tokens.n_unique() == len(ids)
    assert schema.clean_value(schema.id, ids[3]) == schema.clean_row(table.row(3, named=True))[schema.id]
    assert read_labels(table.select("transaction_id")[3], schema)["id"].to_list() == [tokens[3]]


@pytest.mark.parametrize("name", ["transaction_id", "card_payment_no"])
@pytest.mark.parametrize("first", [4 * 10**12, 4 * 10**15, 4111111111111111000])
@pytest.mark.parametrize("gap", [1, 1000, 982_451_653])
def test_ordinary_long_ids_stay_whole(payments, name, first, gap):
    ids = [str(first + gap * row) for row in range(len(payments))]
    table = payments.drop("transaction_id").with_columns(pl.Series(name, ids))
    assert infer_schema(table, Overrides(id=name)).clean(table)[name].to_list() == ids


def test_any_column_can_be_tokenised_and_a_token_stays_as_it_is(payments):
    schema = infer_schema(payments, Overrides(tokenise=("card_id", "country")))
    clean = schema.clean(payments)
    assert clean["card_id"].str.starts_with("token_").all()
    assert clean["card_id"].n_unique() == payments["card_id"].n_unique()
    assert schema.clean_value("card_id", clean["card_id"][0]) == clean["card_id"][0]
    assert schema.clean_value("country", "de") == schema.clean_value("country", "DE") != "de"


def test_the_wrong_secret_is_refused(table, monkeypatch, tmp_path):
    state = infer_schema(table).to_state()
    monkeypatch.setenv("FRAUDLINE_SECRET", "another")
    with pytest.raises(InputError, match="another secret"):
        Schema.from_state(state)
    monkeypatch.delenv("FRAUDLINE_SECRET")
    with pytest.raises(InputError, match="Set FRAUDLINE_SECRET to the one"):
        Schema.from_state(state)
    assert not (tmp_path / "config").exists()


def test_a_secret_is_made_once_and_only_when_needed(table, payments, monkeypatch, tmp_path):
    monkeypatch.delenv("FRAUDLINE_SECRET")
    infer_schema(payments).clean(payments)
    assert not (tmp_path / "config").exists()
    first = infer_schema(table)
    (path,) = (tmp_path / "config" / "fraudline").iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    assert infer_schema(table) == first
    monkeypatch.setenv("FRAUDLINE_SECRET", path.read_text())
    assert Schema.from_state(first.to_state()) == first
