"""What Young and Tjahyadi (2024) published, and how to tell the table that they measured it on."""

import polars as pl

from fraudline.evaluation.findings import Block, Table

FIRST_TRAINING_YEAR = 1991
TEST_YEARS = range(2003, 2015)
PERIODS = ("2003-05", "2003-08", "2003-11", "2003-14")

PUBLISHED_ROC_AUC = {
    name: dict(zip(PERIODS, figures, strict=True))
    for name, figures in {
        "mlp-smote, raw": (0.694, 0.706, 0.720, 0.718),
        "mlp-smote, ratios": (0.667, 0.693, 0.685, 0.694),
        "mlp-smote, both": (0.656, 0.672, 0.693, 0.686),
        "rusboost, raw": (0.753, 0.725, 0.710, 0.717),
        "logistic, raw": (0.685, 0.690, 0.702, 0.709),
        "logistic, ratios": (0.649, 0.672, 0.672, 0.702),
        "svm, kernel": (0.637, 0.626, 0.647, 0.628),
        "f-XGBoost, raw": (0.691, 0.693, 0.678, 0.678),
    }.items()
}
# Sensitivity and precision, 2003-08.
_TOP_K = (
    ("mlp-smote, raw", 0.50, 0.0139),
    ("mlp-smote, ratios", 0.67, 0.0289),
    ("mlp-smote, both", 0.83, 0.0191),
    ("rusboost, raw", 0.0488, 0.0448),
)
_BAOS_FIRMS = {2003: 5981, 2004: 5934, 2005: 5863, 2006: 5908, 2007: 5868, 2008: 5612}
# A copy of the table may differ by a few rows.
_TOLERANCE = 0.002


def is_baos_table(statements: pl.DataFrame) -> bool:
    """By its count of firms in each year. This changes how figures are shown, never how they are made."""
    firms = dict(statements["year"].value_counts().rows())
    has_years = all(year in firms for year in range(FIRST_TRAINING_YEAR, TEST_YEARS.stop))
    return has_years and all(
        abs(firms[year] / count - 1) <= _TOLERANCE for year, count in _BAOS_FIRMS.items()
    )


def published_tables(is_baos: bool) -> list[Block]:
    return [
        "Young and Tjahyadi (2024) measured these on Bao et al.'s 146,045 US firm-years"
        + ("." if is_baos else ", which are not the rows measured above."),
        Table(
            ["Method", *PERIODS],
            [[name, *figures.values()] for name, figures in PUBLISHED_ROC_AUC.items()],
            title="Published ROC AUC",
            caption="We found no definition of f-XGBoost, so it is quoted and not run.",
        ),
        Table(
            ["Method", "Sensitivity", "Precision"],
            _TOP_K,
            {"Sensitivity": ".2%", "Precision": ".2%"},
            title="Published top 1%, 2003-08",
            caption="The network's pairs cannot both hold under Bao's definitions: catching half of all "
            "misstatements in the top 1% would mean a precision near 35%.",
        ),
    ]
