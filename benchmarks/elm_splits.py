"""How much of the gap to the ELM paper's G-mean is the luck of its one split. Reads $FRAUDLINE_DATA."""

import polars as pl
from protocols import read

from fraudline.detector.options import read_options
from fraudline.methods import get_method
from fraudline.studies import elm
from fraudline.studies.protocols import read_study_data, stratified_split

SPLITS = 50


def main():
    study = read_study_data(read("ulb"), read_options())
    method = get_method("elm-smote").with_settings({"scale.tame": False})
    sweeps = [
        elm.sweep(study, method, *stratified_split(study.examples, elm.TEST_SHARE, seed), seed)
        for seed in range(SPLITS)
    ]
    by_split = pl.concat(sweeps).group_by("activation", "split", maintain_order=True).mean()
    published = {activation: figures["mean"][-1] for activation, figures in elm.PUBLISHED.items()}
    g_mean = 100 * pl.col("g_mean")
    gap = g_mean - pl.col("activation").replace_strict(published)
    summary = by_split.group_by("activation", maintain_order=True).agg(
        mean=g_mean.mean(),
        deviation=g_mean.std(),
        lowest=g_mean.min(),
        highest=g_mean.max(),
        within_2_points=(gap.abs() <= 2).sum(),
        at_seed_42=g_mean.filter(pl.col("split") == 42).first(),
        specificity=100 * pl.col("specificity").mean(),
    )
    print(f"Mean G-mean of the ten sizes, over {SPLITS} splits. Published: {published}")
    print(summary)


if __name__ == "__main__":
    main()
