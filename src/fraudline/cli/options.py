"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


Data = Annotated[
    Path, Argument(metavar="DATA", help="CSV, TSV, Parquet, JSON Lines, Excel, or a folder of parts.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A detector file made by `train`.")]
Report = Annotated[Path | None, _text("FILE.html", "Write a self-contained HTML report.")]
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Write the figures as JSON.")]
Seed = Annotated[int | None, Option(metavar="S", min=0, help="The same data and seed give the same result.")]
Config = Annotated[Path | None, _text("FILE.toml", "Roles, costs, exchange rates and method settings.")]

Label = Annotated[str | None, _text("COL", "The column that says which rows are fraud.")]
Time = Annotated[str | None, _text("COL", "When each transaction happened.")]
TimeUnit = Annotated[str | None, _text("s|ms|h|d", "The unit of a time that is a bare number.")]
Amount = Annotated[str | None, _text("COL", "The amount of money.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The id of the transaction.")]
Weight = Annotated[str | None, _text("COL", "How many transactions each row of a sampled export stands for.")]
Entity = Annotated[list[str] | None, _text("COL", "A card, customer, merchant or device. Repeat for more.")]
Ignore = Annotated[list[str] | None, _text("COL", "Leave this column out. Repeat for more.")]
Keep = Annotated[list[str] | None, _text("COL", "Use a column that would be left out. Repeat for more.")]
Labels = Annotated[
    Path | None, _text("FILE", "A chargeback file: ids, with an optional verdict and report time.")
]
LabelDelay = Annotated[str | None, _text("7d", "How long after a transaction its label is known.")]
ReviewRate = Annotated[float | None, _text("0.01", "The share of transactions that analysts can review.")]
Baseline = Annotated[str | None, _text("COL", "Your present system's score or verdict, to compare with.")]

Encoding = Annotated[
    str | None, _text("NAME", "The encoding of a text file, where the detected one is wrong.")
]
DateOrder = Annotated[str | None, _text("dmy|mdy", "How to read dates like 01/02/2024.")]
Decimal = Annotated[str | None, _text(".|,", "The decimal mark, for numbers like 1,234.")]
