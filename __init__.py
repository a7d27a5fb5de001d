"""Turn a label hierarchy into a classifier that knows it.

    run = hiergen.train("photos/train", ontology="taxonomy.xlsx", accuracy=0.97)
    run.predict("photos/new")

Importing this does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .api.hierarchies import check, compile, show
from .api.runs import adopt, cache, degrade, evaluate, export, load, review, train
from .compiler.errors import HiergenError
from .compiler.version import VERSION

if TYPE_CHECKING:
    from .api.estimator import HierarchicalClassifier
    from .runtime.run.predictions import Prediction
    from .runtime.run.run import Run
else:
    _SLOW_TO_IMPORT = {
        "HierarchicalClassifier": ".api.estimator",
        "Prediction": ".runtime.run.predictions",
        "Run": ".runtime.run.run",
    }

    def __getattr__(name: str) -> object:
        if name not in _SLOW_TO_IMPORT:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_SLOW_TO_IMPORT[name], __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = VERSION
__all__ = [
    "HierarchicalClassifier",
    "HiergenError",
    "Prediction",
    "Run",
    "adopt",
    "cache",
    "check",
    "compile",
    "degrade",
    "evaluate",
    "export",
    "load",
    "review",
    "show",
    "train",
]
