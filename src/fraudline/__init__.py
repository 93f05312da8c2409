"""Fraud detection from a table of past transactions.

Names are imported when first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fraudline.errors import InputError
from fraudline.version import __version__

if TYPE_CHECKING:
    from fraudline.detector.decisions import Decision
    from fraudline.detector.detector import Detector, load
    from fraudline.detector.training import train
    from fraudline.workflows.evaluate import evaluate
    from fraudline.workflows.simulate import simulate

__all__ = ["Decision", "Detector", "InputError", "__version__", "evaluate", "load", "simulate", "train"]

_HOMES = {
    "Decision": "detector.decisions",
    "Detector": "detector.detector",
    "load": "detector.detector",
    "train": "detector.training",
    "evaluate": "workflows.evaluate",
    "simulate": "workflows.simulate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fraudline' has no attribute '{name}'")
    return getattr(import_module(f"fraudline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
