"""`fraudline study`."""

from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer

from fraudline.cli import options
from fraudline.cli.findings import show_findings

commands = typer.Typer()


class Study(StrEnum):
    ELM = "elm"
    TRANSFORMER = "transformer"
    BIGRU = "bigru"
    STATEMENTS = "statements"
    QMLRDPFE = "qmlrdpfe"


@commands.command()
def study(
    name: Annotated[Study, typer.Argument(case_sensitive=False, help="The paper to reproduce.")],
    data: options.Data,
    quick: Annotated[bool, typer.Option("--quick", help="Smaller sizes, for a first look.")] = False,
    report: options.Report = None,
    json: options.Json = None,
    seed: options.Seed = None,
) -> None:
    """Run a published method under its paper's protocol and under an honest one."""
    findings = import_module(f"fraudline.studies.{name}").run(data, seed=seed or 0, quick=quick)
    show_findings(findings, report, json)
