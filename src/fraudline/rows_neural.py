"""The neural methods."""

from fraudline.models.pipeline import Method, Step
from fraudline.models.recurrent_steps import BEFORE_RECURRENT

_RECENT = 4


def _recurrent(name: str, network: str, *, cell: str, bidirectional: bool) -> Method:
    model = Step("model", "models.recurrent:Recurrent", {"cell": cell, "bidirectional": bidirectional})
    return Method(
        name,
        f"SMOTE and Tomek links, then {network} over the payer's recent transactions (Sadgali et al. 2021)",
        (*BEFORE_RECURRENT, model),
        recent=_RECENT,
    )


METHODS = (
    Method("mlp", "A plain feed-forward network", (Step("model", "models.mlp:Mlp"),)),
    Method(
        "transformer-gagan",
        "GA-GAN oversampling, then a transformer with focal loss (Loukili et al. 2026)",
        (Step("sample", "sampling.gagan:GaGan"), Step("model", "models.transformer:Transformer")),
        most_legitimate=50_000,
    ),
    _recurrent("bigru-smotetomek", "a bidirectional GRU", cell="gru", bidirectional=True),
    _recurrent("gru-smotetomek", "a GRU", cell="gru", bidirectional=False),
    _recurrent("bilstm-smotetomek", "a bidirectional LSTM", cell="lstm", bidirectional=True),
    _recurrent("lstm-smotetomek", "an LSTM", cell="lstm", bidirectional=False),
    Method(
        "tiered",
        "A risk score sends normal transactions to an SVM, and critical ones to a bidirectional GRU",
        (Step("model", "models.tiered:Tiered"),),
        recent=_RECENT,
    ),
    Method(
        "cso-dcnn",
        "A small convolutional network, tuned by a competitive swarm",
        (Step("model", "models.cso_dcnn:CsoDcnn"),),
    ),
)
