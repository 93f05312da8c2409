"""The network that was published for financial statements."""

from fraudline.models.pipeline import Method, Step

METHODS = (
    Method(
        "mlp-smote",
        "A three-layer network on rows balanced by SMOTE (Young and Tjahyadi 2024)",
        (
            Step("scale", "prepare.scalers:RobustScaler"),
            Step("sample", "sampling.smote:Smote"),
            Step(
                "model",
                "models.mlp:Mlp",
                {
                    "widths": (64, 32, 16),
                    "negative_slope": 0.05,
                    "l2": 0.005,
                    "dropout": 0.7,
                    "weight_decay": 0.0,
                    "cosine": False,
                    # The paper's network reads plain values. A flag for exact zeros would also tell real
                    # rows from SMOTE's.
                    "flag_repeats": False,
                    "bands": 1,
                    "learning_rate": 1e-3,
                    "batch_size": 512,
                    "epochs": 30,
                    "patience": 4,
                    "stop_on": "roc_auc",
                },
            ),
        ),
    ),
)
