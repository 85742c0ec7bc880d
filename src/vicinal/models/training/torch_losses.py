"""The losses in PyTorch, for the portable paths."""

from collections.abc import Callable

import torch

from vicinal.scoring.losses import LOGISTIC, SOFTMAX, SQUARED, Loss

# Prediction less target is the gradient of each, so the link is all that a back end needs.
LINKS: dict[Loss, Callable[[torch.Tensor], torch.Tensor]] = {
    SOFTMAX: lambda scores: scores.softmax(dim=1),
    LOGISTIC: torch.sigmoid,
    SQUARED: torch.clone,
}
