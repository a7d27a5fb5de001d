"""Questions about a tree, answered for whole arrays of indices at once."""

from functools import lru_cache

import numpy as np

from ..compiler.tree import Tree


class Ancestry:
    """Its tables grow with nodes x log(height). Arguments broadcast together."""

    def __init__(self, tree: Tree) -> None:
        self.depths = np.array(tree.depths)
        self.heights = np.array(tree.heights)
        self.sizes = np.array(tree.sizes)
        self.parents = np.array(tree.parents)
        self.parents[tree.root] = tree.root
        self.says_something = self.sizes < max(2, tree.class_count)
        """A node that holds every class says no more than the root, and is no
        answer."""
        self.says_something[tree.root] = False
        self.has_one_child = np.array([len(below) == 1 for below in tree.children])
        # In depth-first order, the nodes at or below a node lie from start to end.
        extents, starts = [1] * len(tree), [0] * len(tree)
        for index in reversed(tree.top_down):
            starts[index] = extents[tree.parents[index]]
            extents[tree.parents[index]] += extents[index]
        for index in tree.top_down:
            starts[index] += starts[tree.parents[index]]
        self.starts = np.array(starts)
        self.ends: np.ndarray = self.starts + extents
        # The ancestors that lie ..., 4, 2 and 1 steps above each node.
        self._jumps = [self.parents]
        while 2 ** len(self._jumps) <= tree.heights[tree.root]:
            self._jumps.insert(0, self._jumps[0][self._jumps[0]])

    def contains(self, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        """Whether `above` is `below` or an ancestor of it."""
        position = self.starts[below]
        return (self.starts[above] <= position) & (position < self.ends[above])

    def common(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The lowest common ancestor."""
        for jump in self._jumps:
            first = np.where(self.contains(jump[first], second), first, jump[first])
        return np.where(self.contains(first, second), first, self.parents[first])

    def at_depth(self, indices: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """The ancestor at that depth, or the node itself if it is no deeper."""
        for jump in self._jumps:
            indices = np.where(
                self.depths[jump[indices]] >= depth, jump[indices], indices
            )
        return indices

    def count_below(self, indices: np.ndarray) -> np.ndarray:
        """For each node, how many of `indices` lie at or below it."""
        counts = np.bincount(self.starts[indices] + 1, minlength=len(self.starts) + 1)
        running = counts.cumsum()
        return running[self.ends] - running[self.starts]

    def count_above(self, indices: np.ndarray) -> np.ndarray:
        """For each node, how many of `indices` lie at or above it."""
        length = len(self.starts) + 1
        opened = np.bincount(self.starts[indices], minlength=length)
        closed = np.bincount(self.ends[indices], minlength=length)
        return (opened - closed).cumsum()[self.starts]


@lru_cache(maxsize=2)
def ancestry(tree: Tree) -> Ancestry:
    return Ancestry(tree)
