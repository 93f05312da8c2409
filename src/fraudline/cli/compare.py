"""`fraudline compare`."""

from typing import Annotated

import typer

from fraudline.cli import options
from fraudline.cli.findings import show_findings
from fraudline.cli.outputs import check_outputs

commands = typer.Typer()


@commands.command()
def compare(
    data: options.Data,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method", metavar="NAME", help="A method, or 'all'. Repeat for more.  [default: the quick ones]"
        ),
    ] = None,
    report: options.Report = None,
    json: options.Json = None,
    seed: options.Seed = None,
    label: options.Label = None,
    time: options.Time = None,
    time_unit: options.TimeUnit = None,
    amount: options.Amount = None,
    id: options.Id = None,
    weight: options.Weight = None,
    entity: options.Entity = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    labels: options.Labels = None,
    label_delay: options.LabelDelay = None,
    review_rate: options.ReviewRate = None,
    baseline: options.Baseline = None,
    config: options.Config = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
) -> None:
    """Test several methods on the same features and split, and say which is really better."""
    arguments = {name: value for name, value in locals().items() if name not in ("report", "json")}
    check_outputs([report, json], inputs=[data, labels, config])

    from fraudline.workflows.compare import compare as compare_methods

    show_findings(compare_methods(**arguments), report, json)
