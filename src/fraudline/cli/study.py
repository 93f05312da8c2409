"""`fraudline study`."""

from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer

from fraudline.cli import options
from fraudline.cli.findings import show_findings
from fraudline.cli.outputs import check_outputs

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
    config: options.Config = None,
) -> None:
    """Run a published method under its paper's protocol and under an honest one."""
    check_outputs([report, json], inputs=[data, config])
    given = {option: value for option, value in {"seed": seed, "config": config}.items() if value is not None}
    findings = import_module(f"fraudline.studies.{name}").run(data, quick=quick, **given)
    show_findings(findings, report, json)
