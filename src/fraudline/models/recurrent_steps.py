"""The steps that the recurrent methods and the tiered router's GRU share."""

from fraudline.models.pipeline import Step

# What comes before a recurrent network. Neighbours are found by plain distance, hence the scaler, and the
# network draws in long tails itself. Balancing to 1:1 did worse on validation rows.
BEFORE_RECURRENT = (
    Step("scale", "prepare.scalers:StandardScaler", {"tame": False}),
    Step("sample", "sampling.smote:SmoteTomek", {"ratio": 0.1}),
)
