"""Synthetic rows whose classes follow a tree, and short ways to fit and score them."""

import numpy as np
import torch

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.tree import Tree
from hiergen.runtime.examples import Examples
from hiergen.runtime.fitting import FitSettings, fit


def tree_from(parents, classes):
    ids = tuple(f"n{index}" for index in range(len(parents)))
    return Tree(ids, ids, tuple(parents), ("",) * len(ids), ((),) * len(ids), classes)


def families(count, size):
    classes = count * size
    parents = [classes + 1 + index // size for index in range(classes)]
    return tree_from([*parents, -1, *[classes] * count], classes)


def without_concepts(tree):
    return tree_from([tree.root] * tree.root + [-1], tree.root)


class World:
    """Each node lies a random step from its parent, and each row one from its class."""

    def __init__(self, tree, width=24, concept_step=1.0, class_step=0.7, seed=0):
        self.tree, self.rng = tree, np.random.default_rng(seed)
        self.means = np.zeros((len(tree), width))
        for index in tree.top_down:
            step = class_step if index < tree.class_count else concept_step
            self.means[index] = self.means[tree.parents[index]]
            self.means[index] += step * self.rng.standard_normal(width)

    def rows(self, counts):
        counts = np.broadcast_to(counts, self.tree.class_count)
        targets = self.rng.permutation(np.repeat(np.arange(len(counts)), counts))
        noise = self.rng.standard_normal((len(targets), self.means.shape[1]))
        return Examples((self.means[targets] + noise).astype(np.float32), targets)

    def best_top1(self, rows):
        means = self.means[: self.tree.class_count]
        nearest = (rows.features @ means.T - (means**2).sum(1) / 2).argmax(1)
        return (nearest == rows.targets).mean()


def fit_head(tree, rows, head="flat", seed=0, validation=None):
    blueprint = plan(tree, Shape(head=head))
    return fit(blueprint, rows, validation=validation, settings=FitSettings(seed))


@torch.no_grad()
def logits_for(head, rows):
    return head(torch.tensor(rows.features, dtype=torch.float32))


def top1(head, rows):
    return (logits_for(head, rows).argmax(1).numpy() == rows.targets).mean()


def answers_right(head, logits, targets, threshold=None):
    answers = head.predict(logits, threshold)["answer_index"]
    return (head.lineages[targets] == answers[:, None]).any(1).numpy()
