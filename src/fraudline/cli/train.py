"""`fraudline train`."""

from pathlib import Path
from typing import Annotated

import typer

from fraudline.cli import options
from fraudline.cli.outputs import check_outputs
from fraudline.cli.summary import print_roles, show_summary

commands = typer.Typer()

Spark = Annotated[
    str | None, typer.Option(metavar="MASTER", help="Run on Spark, as in 'local[2]' or 'spark://host:7077'.")
]


@commands.command()
def train(
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The detector file to write.")
    ],
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The method.  [default: boosted]")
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
    spark: Spark = None,
) -> None:
    """Train a detector on past transactions, and report what it would have caught."""
    arguments = {
        name: value
        for name, value in locals().items()
        if name not in ("data", "output", "report", "json", "spark")
    }
    check_outputs([output, report, json], inputs=[data, labels, config])

    from fraudline.detector.dataset import build_dataset, dataset_of
    from fraudline.detector.options import read_options
    from fraudline.detector.training import train_on

    parsed = read_options(**arguments)
    chosen = parsed.method_named()
    if spark:
        from fraudline.cluster.api import engine_for_file, training_table

        with engine_for_file(spark, data, parsed.encoding) as engine:
            dataset = dataset_of(
                training_table(engine, parsed), parsed, chosen.recent, chosen.most_legitimate
            )
    else:
        dataset = build_dataset(data, parsed, chosen.recent, chosen.most_legitimate)
    print_roles(dataset.schema.columns)
    detector = train_on(dataset, chosen, parsed)
    detector.save(output)
    assert detector.summary
    show_summary(detector.summary, report, json)
    print(f"Saved the detector to {output}.")
