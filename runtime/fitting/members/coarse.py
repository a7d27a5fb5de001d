"""Guess the class of each row that is labelled only with a concept.

Below each concept, labels spread from the rows that name a class along a graph of
nearest neighbours, and LDA gives a second opinion. Each round's guesses
sharpen the distances and the means of the next.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....compiler.tree import Tree
from ...class_counts import classes_below, rows_by_label
from ...examples import Examples
from ..scaling import Features
from .lda import LDA
from .tree_prior import TreePrior

# The covariance's shrinkage in each round. At first it still holds the differences
# between siblings, which whitening would remove.
SHRINKAGES = (0.9, 0.6, 0.4)
FEWEST_NEIGHBOURS, MOST_NEIGHBOURS = 4, 16
SPREAD = 0.95
HOPS = 30
GRAPH_WEIGHT = 6.0
MEANS_WEIGHT = 0.6
# A row whose best class is less likely than this keeps its coarse label.
CONFIDENCE = 0.75
GRAPH_ROWS = 2048
MOST_CLASSES = 512
# Where more of the classes have no row of their own, theirs would go to the others.
LEAST_NAMED = 0.75


def refine_labels(
    tree: Tree,
    prior: TreePrior,
    features: Features,
    rows: np.ndarray,
    examples: Examples,
    seed: int,
) -> Examples:
    """The examples, with a class in place of a concept wherever `rows` suggest one."""
    rng, targets = np.random.default_rng(seed), examples.targets
    labelled = {
        label: rng.permutation(rows[found])
        for label, found in rows_by_label(targets[rows]).items()
    }
    refined, open_concepts = targets.copy(), {}
    for concept in (label for label in labelled if label >= tree.class_count):
        below = classes_below(tree, concept)
        named = below[[index in labelled for index in below.tolist()]]
        if len(below) == 1:
            refined[labelled[concept]] = below[0]
        elif LEAST_NAMED * len(below) <= len(named) <= MOST_CLASSES:
            open_concepts[concept] = named
    for shrinkage in SHRINKAGES if open_concepts else ():
        lda = LDA(prior, features, rows, replace(examples, targets=refined))
        whitening = lda.whitening(shrinkage)
        discriminant = lda.discriminant(shrinkage)
        for concept, classes in open_concepts.items():
            own = [labelled[index] for index in classes.tolist()]
            anchors = [found[: GRAPH_ROWS // 2 // len(classes)] for found in own]
            seeds = torch.block_diag(*(torch.ones(len(a), 1) / len(a) for a in anchors))
            log_prior = torch.tensor([len(found) for found in own]).log()
            coarse = labelled[concept]
            for block in np.array_split(coarse, -(-len(coarse) // GRAPH_ROWS)):
                points = features[np.concatenate((block, *anchors))]
                reached = _propagate(points @ whitening, seeds)
                logits = points[: len(block)] @ discriminant.weight[:, classes]
                logits = (logits + discriminant.bias[classes]).cpu()
                scores = GRAPH_WEIGHT * reached + MEANS_WEIGHT * logits + log_prior
                confidence, best = scores.softmax(1).max(1)
                sure = (confidence >= CONFIDENCE).numpy()
                refined[block] = np.where(sure, classes[best.numpy()], concept)
    return replace(examples, targets=refined)


def _propagate(points: Tensor, seeds: Tensor) -> Tensor:
    """The log of each class's share in each row but the last, which are `seeds`."""
    count = len(points)
    points = functional.normalize(points - points.mean(0))
    similarity = (points @ points.T).fill_diagonal_(-1)
    # A row's neighbours should mostly be of its own class.
    wanted = np.clip(count // seeds.shape[1] // 3, FEWEST_NEIGHBOURS, MOST_NEIGHBOURS)
    closest, neighbours = similarity.topk(min(int(wanted), count - 1), sorted=False)
    strengths = closest.cpu().clamp(min=0.01).pow(3).flatten().repeat(2)
    ends = torch.arange(count).repeat_interleave(closest.shape[1])
    ends = torch.stack((ends, neighbours.cpu().flatten()))
    first, second = torch.cat((ends, ends.flip(0)), 1)
    degrees = torch.bincount(first, strengths)
    strengths = SPREAD * strengths / (degrees[first] * degrees[second]).sqrt()
    # A bag of embeddings is the fastest sparse product that torch has on a CPU.
    order = first.argsort(stable=True)
    second, strengths = second[order], strengths[order]
    starts = torch.searchsorted(first[order], torch.arange(count))
    mass = sources = functional.pad(seeds, (0, 0, count - len(seeds), 0))
    for _ in range(HOPS):
        mass = sources + functional.embedding_bag(
            second, mass, starts, mode="sum", per_sample_weights=strengths
        )
    return (mass / mass.sum(0) + 1e-12).log()[: count - len(seeds)]
