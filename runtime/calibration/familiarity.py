"""How like its class an input must be, and how far to doubt one that is less so."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...compiler.tree import Tree
from ..ancestry import ancestry
from ..class_names import ClassNames
from ..compute.blocks import blocks, to_tensor
from ..examples import Examples
from ..fitting.scaling import Features
from ..heads import Head
from .chains import Chains
from .held_out import HeldOut
from .logistic import fit_logistic

QUANTILES = 101
# The share of inputs that a guard expects to be of no trained class, and how many of
# those to be of no trained branch either.
UNTRAINED, FOREIGN = 0.1, 0.5
# How far beyond the training rows' lengths an input may be, as a share of their range.
LENGTH_MARGIN = 0.5
FEWEST_SIBLINGS = 20
NAME_SIMILARITY = 0.7


class Prototypes:
    """Each label's mean direction, among features that are centred and scaled."""

    def __init__(
        self,
        tree: Tree,
        features: Features,
        examples: Examples,
        names: ClassNames | None = None,
    ) -> None:
        self._tree, self._source, self._targets = (
            tree,
            features.source,
            examples.targets,
        )
        self._centre, self._scale = features.mean.cpu(), features.gain.cpu().clone()
        # In colour and texture, a foreign photo is as like a class as its own are.
        self._scale[examples.pooled_width or len(self._scale) :] = 0
        self._sums, lengths = self._add_up(np.arange(len(examples)))
        self._lengths = _usual_lengths(lengths)
        self._of_names = names and self._from_names(names.vectors)

    def state(self, train: np.ndarray | None = None) -> dict[str, Tensor]:
        """The guard's state, from all rows or only from these."""
        tree, sums, targets = self._tree, self._sums, self._targets
        if train is not None and len(train) < len(targets):
            sums = (
                sums
                - self._add_up(np.setdiff1d(np.arange(len(targets)), train, True))[0]
            )
            targets = targets[train]
        counts = torch.bincount(torch.tensor(targets), minlength=len(tree))
        means = sums * (counts > 0)[:, None] / counts.clamp(min=1)[:, None]
        # The rows of a varied label lie farther from its mean, which is then shorter.
        # Dividing by that length, in part, puts all labels on one scale.
        lengths = means.norm(dim=1, keepdim=True)
        usual = lengths[counts > 0].mean()
        means = means / (lengths * (lengths + usual) / 2).clamp(min=1e-12)
        if self._of_names is not None:
            means[: tree.root] += self._of_names * (counts[: tree.root, None] == 0)
        return {
            "centre": self._centre,
            "scale": self._scale,
            "lengths": self._lengths,
            "prototypes": means[: tree.root],
            "coarse_prototypes": means[tree.root :][counts[tree.root :] > 0],
        }

    def _from_names(self, vectors: Tensor) -> Tensor:
        """For a class with no row: its name's direction, at a length that makes other
        classes' rows about as like their names as they are like their means."""
        directions = functional.normalize((vectors - vectors.mean(0)) * self._scale)
        rows = max(1, (self._targets < self._tree.root).sum())
        usual = (directions * self._sums[: self._tree.root]).sum() / rows
        return directions * NAME_SIMILARITY / usual.clamp(min=0.05)

    def _add_up(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        sums, lengths = torch.zeros(len(self._tree), len(self._centre)), []
        for block in blocks(rows, len(self._centre)):
            raw = to_tensor(self._source[block])
            centred = (raw - self._centre) * self._scale
            sums.index_add_(
                0, torch.tensor(self._targets[block]), functional.normalize(centred)
            )
            lengths.append(torch.stack((raw.norm(dim=1), centred.norm(dim=1)), 1))
        return sums, torch.cat(lengths)


def _usual_lengths(lengths: Tensor) -> Tensor:
    """The guard's `lengths`, from those of the training rows, raw and standardised."""
    # In logarithms, so that the lower bound stays above the length of zeros.
    logs = lengths.clamp(min=1e-30).log()
    least, most = logs.aminmax(dim=0)
    margin = (LENGTH_MARGIN * (most - least)).clamp(0.2, 1)
    bounds = torch.stack((least - margin, most + margin), 1)
    # The frames of one camera are so alike that anything else is simply far from their
    # centre. That bound follows the top quarter's tail to one row in 5,000.
    quartile = float(np.quantile(logs[:, 1], 0.75))
    reach = math.log(5000 / 4) / math.log(len(logs) / 4 + 1)
    bounds[1, 1] = most[1] + ((reach - 1) * (most[1] - quartile)).clamp(0.06, 2)
    bounds = bounds.exp()
    bounds[:, 0] *= lengths.amin(0) > 0
    return bounds


def quantiles_of(*samples: np.ndarray) -> Tensor:
    """For each share of rows, the lowest similarity that any of the samples gives
    it."""

    def of(sample: np.ndarray) -> np.ndarray:
        values = np.sort(sample)
        # Few rows say little of their lowest percent, which is taken to lie below them.
        lowest = values[0] - (np.median(values) - values[0]) - 0.01
        shares = np.arange(len(values) + 1) / (len(values) + 1)
        return np.interp(
            np.linspace(0, 1, QUANTILES), shares, np.append(lowest, values)
        )

    known = [of(sample) for sample in samples if len(sample)]
    # Equal steps would leave a familiarity to rounding.
    apart = np.linspace(-1e-3, 0, QUANTILES)
    return to_tensor(
        np.min(known, 0) + apart if known else np.linspace(-9, -8, QUANTILES)
    )


def admit_siblings(
    quantiles: Tensor, tree: Tree, untrained: Chains, similarity: np.ndarray
) -> Tensor:
    """Among very distinct classes, an untrained sibling is less similar than any
    held-out row. It has a group, so the lowest percent stretches to take most in."""
    nodes = ancestry(tree)
    parents = nodes.parents[untrained.classes(tree)]
    is_sibling = nodes.contains(parents, untrained.targets)
    is_sibling &= (untrained.targets < tree.root) & nodes.says_something[parents]
    if is_sibling.sum() < FEWEST_SIBLINGS or (least := float(quantiles[1])) <= 0:
        return quantiles
    stretch = np.clip(least - np.quantile(similarity[is_sibling], 0.2), 0, least / 2)
    return torch.cat((quantiles[:2] - float(stretch), quantiles[2:]))


def as_if_untrained(head: Head, tree: Tree, held: HeldOut, seed: int) -> HeldOut:
    """The logits that the rows would get had their class, or branch, not been
    trained."""
    nodes, targets = ancestry(tree), held.targets.numpy()
    branches = nodes.at_depth(targets, np.array(int(head.least_depth)))
    is_foreign = np.random.default_rng(seed).random(len(held)) < FOREIGN
    hidden = nodes.contains(
        np.where(is_foreign, branches, targets)[:, None], np.arange(tree.root)
    )
    return replace(
        held, logits=held.logits.masked_fill(torch.from_numpy(hidden), -1e30)
    )


def fit_slopes(
    tree: Tree, real: tuple[Chains, np.ndarray], untrained: tuple[Chains, np.ndarray]
) -> Tensor:
    """The guard's `slopes`, from the chains and the similarities of the same rows, as
    they are and as if untrained. Only rows that name a class can be so hidden."""
    slopes = []
    for kind in range(2):
        columns, positive, negative = [], [], []
        for (chains, similarity), share in (
            (real, 1 - UNTRAINED),
            (untrained, UNTRAINED),
        ):
            wanted = (chains.nodes > tree.root) if kind else (chains.nodes < tree.root)
            wanted &= (chains.nodes >= 0) & ancestry(tree).says_something[chains.nodes]
            wanted &= ((chains.targets < tree.root) & (similarity[:, kind] > -10))[
                :, None
            ]
            rows, sums = np.nonzero(wanted)[0], chains.probability[wanted].astype(float)
            odds = np.log((sums + 1e-4) / (1 - sums + 1e-4))
            columns.append(np.column_stack((similarity[rows, kind], odds)))
            misled = (chains is not real[0]) * (1 - chains.rightness[wanted])
            positive.append(share * (1 - misled))
            negative.append(share * misled)
        joined = map(np.concatenate, (columns, positive, negative))
        slopes.append(fit_logistic(*joined, bias=4))
    return to_tensor(np.array(slopes))
