"""Train, evaluate and deploy generated heads.

The public names load on first use, so that the command starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adoption import adopt as adopt
    from .degrading import degrade as degrade
    from .evaluation import evaluate as evaluate
    from .exporting import export as export
    from .predictions import Prediction as Prediction
    from .run import Run as Run
    from .run_format import load as load
    from .run_format import save as save
    from .settings import Answering as Answering
    from .settings import Degrading as Degrading
    from .settings import Training as Training
    from .training import train as train

PUBLIC = {
    "Answering": "settings",
    "Degrading": "settings",
    "Prediction": "predictions",
    "Run": "run",
    "Training": "settings",
    "adopt": "adoption",
    "degrade": "degrading",
    "evaluate": "evaluation",
    "export": "exporting",
    "load": "run_format",
    "save": "run_format",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{PUBLIC[name]}", __name__), name)
