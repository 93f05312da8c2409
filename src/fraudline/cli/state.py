"""The option that names a service's state, for every command that uses it."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_STATE = Path("fraudline-state")

State = Annotated[Path, Option(metavar="DIR", envvar="FRAUDLINE_STATE", help="The service's state folder.")]
