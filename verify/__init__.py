"""Check a generated head against an interpreted reference."""

from .assertion import Mismatch, Trial, assert_matches_reference
from .strategies import blueprints, names, ontologies, selections, shapes, trials

__all__ = [
    "Mismatch",
    "Trial",
    "assert_matches_reference",
    "blueprints",
    "names",
    "ontologies",
    "selections",
    "shapes",
    "trials",
]
