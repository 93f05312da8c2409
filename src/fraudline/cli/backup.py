"""`fraudline backup`."""

from pathlib import Path
from typing import Annotated

import typer

from fraudline.cli.state import DEFAULT_STATE, State
from fraudline.progress import task

commands = typer.Typer()


@commands.command()
def backup(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A folder to create.")],
    state: State = DEFAULT_STATE,
) -> None:
    """Copy the service's state to a new folder that `serve` can start from. Works while it runs."""
    from fraudline.service.backup import back_up

    with task("Backing up"):
        columns = back_up(state, output)
    print(f"Backed up {state} to {output}. To restore it: fraudline serve --state {output}")
    if columns:
        print(
            f"It needs the secret that tokenised {', '.join(columns)}, which is not in the backup. Keep it "
            "apart. It is FRAUDLINE_SECRET or, without that, the file fraudline/secret in your config folder."
        )
    else:
        print("It needs no secret, since this detector tokenises nothing.")
