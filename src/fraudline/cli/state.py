"""The options that name a service's state, for every command that uses it."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_STATE = Path("fraudline-state")

State = Annotated[Path, Option(metavar="DIR", envvar="FRAUDLINE_STATE", help="The service's state folder.")]
Database = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="FRAUDLINE_DATABASE",
        help="Keep the journal in PostgreSQL instead: postgresql://USER@HOST/NAME.",
    ),
]
