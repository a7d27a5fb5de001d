"""Choose among the senses of words, so that they fit each other.

Beside Bobcat and Elk, Turkey is the bird and not the country.
"""

import math
from collections import Counter
from collections.abc import Mapping

from .graph import Graph, reach


def fitting_senses(senses: Mapping[str, list[str]], parents: Graph) -> dict[str, str]:
    """For each word, the sense whose ancestors the other words share most. On a tie it
    is the first."""
    above = {
        node: reach(parents, [node]) for nodes in senses.values() for node in nodes
    }
    votes = {
        word: {up for node in nodes for up in above[node]}
        for word, nodes in senses.items()
    }
    chosen = {}
    # First every sense has a vote, and then only those that were chosen.
    for _ in range(2):
        counts = Counter(up for ancestors in votes.values() for up in ancestors)
        for word, nodes in senses.items():
            scores = [
                sum(math.log1p(counts[up] - (up in votes[word])) for up in above[node])
                for node in nodes
            ]
            chosen[word] = nodes[scores.index(max(scores))]
        votes = {word: set(above[node]) for word, node in chosen.items()}
    return chosen
