"""Train, evaluate and deploy generated heads.

Rows go from `data` through `encoders` to `fitting` and `calibration`, which `training`
joins into a `run`. These names load on first use, so that `--help` needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .settings import Degrading, Training

if TYPE_CHECKING:
    from .evaluation.evaluate import evaluate
    from .exporting.export import export
    from .papers.degrading.build import degrade
    from .run.run import load
    from .training.train import train
else:
    _MODULES = {
        "degrade": ".papers.degrading.build",
        "evaluate": ".evaluation.evaluate",
        "export": ".exporting.export",
        "load": ".run.run",
        "train": ".training.train",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)


__all__ = ["Degrading", "Training", "degrade", "evaluate", "export", "load", "train"]
