"""The second paper's rivals, each with the level classifier that the paper adds.

They read the class token, and need a tree whose classes all lie at one depth.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from hiergen.compiler.tree import Tree

from .training import membership

HIDDEN = 256


class Rival(nn.Module):
    """`forward` gives a score for each label, level by level, then the level logits."""

    def __init__(self, tree: Tree, width: int, dropout: float) -> None:
        super().__init__()
        depths = torch.tensor(tree.depths)
        self.levels = [
            torch.where(depths == depth)[0] for depth in range(1, max(tree.depths) + 1)
        ]
        self.sizes = list(map(len, self.levels))
        self.indices = torch.cat(self.levels)
        self.on_chain = membership(tree)[:, self.indices]
        columns = self.indices.tolist()
        # A label on the first level stands as its own parent.
        above = (
            p if tree.parents[p] == tree.root else tree.parents[p] for p in columns
        )
        self.parents = [columns.index(index) for index in above]
        self.drop = nn.Dropout(dropout)
        self.level = nn.Linear(self.build(width), len(self.sizes))

    def build(self, width: int) -> int:
        """Make the layers, and return how many values the level classifier reads."""
        raise NotImplementedError

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The labels' scores, and what the level classifier reads."""
        raise NotImplementedError

    def label_loss(self, scores: Tensor, truth: Tensor) -> Tensor:
        pairs = zip(
            scores.split(self.sizes, 1), truth.split(self.sizes, 1), strict=True
        )
        return torch.stack([functional.cross_entropy(*pair) for pair in pairs]).sum()

    def ranking(self, scores: Tensor) -> Tensor:
        return scores

    def forward(self, inputs: Tensor) -> Tensor:
        scores, seen = self.outputs(inputs)
        return torch.cat((self.ranking(scores), self.level(seen)), 1)

    def loss(self, inputs: Tensor, targets: Tensor, levels: Tensor) -> Tensor:
        scores, seen = self.outputs(self.drop(inputs))
        level_loss = functional.cross_entropy(self.level(seen), levels - 1)
        return self.label_loss(scores, self.on_chain[targets]) + level_loss

    def hidden(self, inputs: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(inputs, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU(), self.drop
        )


def binary_loss(logits: Tensor, truth: Tensor) -> Tensor:
    total = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
    return total / len(truth)


def sigmoid_layer(inputs: int, labels: int) -> nn.Linear:
    """It starts at the labels' base rate, which it would else take long to reach."""
    layer = nn.Linear(inputs, labels)
    nn.init.constant_(layer.bias, -3.0)
    return layer


class NoSgca(Rival):
    """The paper's ablation: linear scores, and one linear layer on those."""

    def build(self, width: int) -> int:
        self.scores = nn.Linear(width, sum(self.sizes))
        return sum(self.sizes)

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.scores(inputs)
        return scores, scores


class Hmcn(Rival):
    """A global flow that sees the input again at each level, with a local branch off
    each. Sigmoid outputs of both are averaged, and a child above its parent costs."""

    def build(self, width: int) -> int:
        inputs = [width] + [width + HIDDEN] * (len(self.sizes) - 1)
        self.flow = nn.ModuleList(map(self.hidden, inputs))
        self.branches = nn.ModuleList(self.hidden(HIDDEN) for _ in self.sizes)
        self.local = nn.ModuleList(sigmoid_layer(HIDDEN, size) for size in self.sizes)
        self.whole = sigmoid_layer(HIDDEN, sum(self.sizes))
        return (len(self.sizes) + 1) * HIDDEN

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        state, branches = inputs[:, :0], []
        for step, branch in zip(self.flow, self.branches, strict=True):
            state = step(torch.cat((state, inputs), 1))
            branches.append(branch(state))
        local = [layer(seen) for layer, seen in zip(self.local, branches, strict=True)]
        scores = torch.stack((torch.cat(local, 1), self.whole(state)), 2)
        return scores, torch.cat((*branches, state), 1)

    def ranking(self, scores: Tensor) -> Tensor:
        return scores.sigmoid().mean(2)

    def label_loss(self, scores: Tensor, truth: Tensor) -> Tensor:
        final = self.ranking(scores)
        violation = (final - final[:, self.parents]).relu().square().sum(1).mean()
        return binary_loss(scores, truth[..., None].expand_as(scores)) + 0.1 * violation


class HmcLmlp(Rival):
    """An MLP for each level, which also reads the outputs of the level above."""

    def build(self, width: int) -> int:
        above = [0, *self.sizes[:-1]]
        self.layers = nn.ModuleList(self.hidden(width + size) for size in above)
        self.local = nn.ModuleList(sigmoid_layer(HIDDEN, size) for size in self.sizes)
        return len(self.sizes) * HIDDEN

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        scores, hidden = [inputs[:, :0]], []
        for layer, local in zip(self.layers, self.local, strict=True):
            # Each level is trained on its own.
            hidden.append(layer(torch.cat((scores[-1].detach().sigmoid(), inputs), 1)))
            scores.append(local(hidden[-1]))
        return torch.cat(scores, 1), torch.cat(hidden, 1)

    def label_loss(self, scores: Tensor, truth: Tensor) -> Tensor:
        return binary_loss(scores, truth)


class Chang(Rival):
    """Each level has its own part of the features. It also reads the finer levels'
    parts, but sends them no gradient."""

    def build(self, width: int) -> int:
        count = len(self.sizes)
        self.parts = nn.ModuleList(self.hidden(width) for _ in self.sizes)
        self.local = nn.ModuleList(
            nn.Linear((count - k) * HIDDEN, size) for k, size in enumerate(self.sizes)
        )
        return count * HIDDEN

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        parts = [part(inputs) for part in self.parts]
        scores = [
            layer(
                torch.cat([parts[k], *(finer.detach() for finer in parts[k + 1 :])], 1)
            )
            for k, layer in enumerate(self.local)
        ]
        return torch.cat(scores, 1), torch.cat(parts, 1)


class Hrn(Rival):
    """A block for each level, to which the coarser blocks are added. The loss is the
    likelihood of the true chain among all legal ones, plus the classes' own."""

    def build(self, width: int) -> int:
        self.blocks = nn.ModuleList(
            nn.Sequential(self.hidden(width), nn.Linear(HIDDEN, HIDDEN))
            for _ in self.sizes
        )
        self.local = nn.ModuleList(nn.Linear(HIDDEN, size) for size in self.sizes)
        self.classes = nn.Linear(HIDDEN, self.sizes[-1])
        # A legal state is nothing, or a label with its ancestors.
        states = torch.eye(sum(self.sizes))
        for _ in pairwise(self.sizes):
            states = torch.maximum(states, states[self.parents])
        self.states = functional.pad(states, (0, 0, 1, 0))
        return len(self.sizes) * HIDDEN

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        summed = torch.stack([block(inputs) for block in self.blocks]).cumsum(0).relu()
        scores = [layer(seen) for layer, seen in zip(self.local, summed, strict=True)]
        scores = torch.cat(
            (torch.cat(scores, 1).sigmoid(), self.classes(summed[-1])), 1
        )
        return scores, torch.cat(tuple(summed), 1)

    def ranking(self, scores: Tensor) -> Tensor:
        classes = self.sizes[-1]
        return torch.cat((scores[:, : -2 * classes], scores[:, -classes:]), 1)

    def label_loss(self, scores: Tensor, truth: Tensor) -> Tensor:
        classes = self.sizes[-1]
        nodes, logits = scores[:, :-classes], scores[:, -classes:]
        chains = (nodes @ self.states.T).logsumexp(1) - (nodes * truth).sum(1)
        return chains.mean() + functional.cross_entropy(logits, truth[:, -classes:])


RIVALS: dict[str, type[Rival]] = {
    "No SGCA": NoSgca,
    "HMCN": Hmcn,
    "HMC-LMLP": HmcLmlp,
    "Chang": Chang,
    "HRN": Hrn,
}
