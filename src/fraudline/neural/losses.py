"""Focal loss (Lin et al., 2017)."""

from torch import Tensor
from torch.nn.functional import logsigmoid


def focal_loss(logits: Tensor, labels: Tensor, *, alpha: float, gamma: float) -> Tensor:
    """Each row's loss. A fraud weighs `2 * alpha`, so alpha 0.5 with gamma 0 is plain cross-entropy.

    A label between 0 and 1, as Mixup makes, gets that blend of the two classes' losses.
    """
    log_fraud, log_legitimate = logsigmoid(logits), logsigmoid(-logits)
    if_fraud = alpha * (gamma * log_legitimate).exp() * log_fraud
    if_legitimate = (1 - alpha) * (gamma * log_fraud).exp() * log_legitimate
    return -2 * (labels * if_fraud + (1 - labels) * if_legitimate)
