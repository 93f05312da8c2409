"""The neural methods."""

from fraudline.models.pipeline import Method, Step

METHODS = (Method("mlp", "A plain feed-forward network", (Step("model", "models.mlp:Mlp"),)),)
