"""Train a head on frozen features as its paper does."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ..calibration import HeldOut
from ..device import choose_device, upload
from ..examples import Examples
from ..heads import Head
from ..stacking import balancing_weights
from .attention import set_label_vectors
from .attributes import set_attribute_layer
from .descent import batches
from .features import Affine, Features
from .gated import seeded_head
from .labels import class_counts
from .recipes import paper_recipe
from .result import FitSettings, Fitted
from .splits import Fold, find_groups, make_folds, rows_to_score
from .tokens import Tokens, class_tokens, logits_of

# Each fold costs a whole training, and this many rows fix a rate of 95% to 1.5 points.
ENOUGH_HELD_OUT = 200


class _Trainer:
    def __init__(
        self, blueprint: Blueprint, examples: Examples, settings: FitSettings
    ) -> None:
        self.blueprint, self.examples, self.settings = blueprint, examples, settings
        self.device = settings.device or choose_device()
        recipe = paper_recipe(blueprint)
        self.recipe = replace(recipe, epochs=settings.epochs or recipe.epochs)
        # The papers' rates suit their own backbones, so inputs come to a common scale.
        source = examples.features
        pooled = class_tokens(source) if source.ndim == 3 else source
        self.features = Features(pooled, self.device)
        self.tokens = Tokens(source, self.device) if blueprint.head == "sgca" else None

    def train(self, rows: np.ndarray) -> Head:
        """A head that reads raw inputs."""
        recipe, inputs, seed = (
            self.recipe,
            self.tokens or self.features,
            self.settings.seed,
        )
        head = self._new_head(inputs.width).to(self.device)
        targets = torch.tensor(self.examples.targets, device=self.device)
        given = self.examples.levels
        levels = None if given is None else torch.tensor(given, device=self.device)
        weights = torch.zeros(len(targets), device=self.device)
        weights[rows] = balancing_weights(targets[rows])
        optimiser = recipe.optimiser(head.parameters())
        drawn = batches(rows, recipe.batch, seed)
        for epoch in tqdm(
            range(recipe.epochs), "Epochs", leave=False, disable=None, delay=2
        ):
            optimiser.param_groups[0]["lr"] = recipe.rate * recipe.rate_factor(epoch)
            for _ in range(math.ceil(len(rows) / recipe.batch)):
                batch = next(drawn)
                index = upload(batch, self.device)
                level = None if levels is None else levels[index]
                optimiser.zero_grad()
                recipe.loss(
                    head, inputs[batch], targets[index], level, epoch, weights[index]
                ).backward()
                optimiser.step()
        if not all(weight.isfinite().all() for weight in head.parameters()):
            raise HiergenError(
                "The paper's recipe diverged. Lower --gate-loss-weight, or leave out "
                "--paper."
            )
        return self._on_raw_inputs(head).eval()

    def _new_head(self, width: int) -> Head:
        head = seeded_head(self.blueprint, width, self.settings.seed)
        if self.tokens:
            set_label_vectors(head, self.settings.label_vectors)
        if self.blueprint.attributes:
            # Its inputs are probabilities, from which random weights learn too slowly.
            set_attribute_layer(head)
        return head

    def _on_raw_inputs(self, head: Head) -> Head:
        if self.tokens:
            self.tokens.fold_into(head)
            return head
        name = "root" if self.blueprint.head == "gated" else "direct"
        raw = self._new_head(self.examples.features.shape[-1])
        state = head.state_dict().items()
        inner = {key: value for key, value in state if not key.startswith(f"{name}.")}
        raw.load_state_dict(inner, strict=False)
        self.features.fold_into(getattr(raw, name), Affine.of(getattr(head, name)))
        return raw.to(self.device)

    def logits(self, head: Head, examples: Examples, rows: np.ndarray) -> Tensor:
        source = examples.features
        pooled = source.ndim == 3 and not self.tokens
        return logits_of(head, head, source[:, 0] if pooled else source, rows)


def fit_paper(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    """The recipe chooses nothing, so held-out rows serve calibration alone."""
    trainer = _Trainer(blueprint, examples, settings)
    tree, every = blueprint.tree, np.arange(len(examples))
    head = trainer.train(every)
    folds: list[Fold] = []
    logits = [torch.zeros(0, tree.class_count)]
    if validation is not None:
        rows = np.arange(len(validation))
        rows = rows_to_score(rows, validation.targets, tree.class_count, settings.seed)
        folds.append(Fold(every, rows))
        logits.append(trainer.logits(head, validation, rows))
    else:
        groups, scored = find_groups(trainer.features, examples), 0
        for fold in make_folds(
            groups, examples.targets, tree.class_count, settings.seed
        ):
            folds.append(fold)
            logits.append(
                trainer.logits(trainer.train(fold.train), examples, fold.held)
            )
            scored += (examples.targets[fold.held] < tree.class_count).sum()
            if scored >= ENOUGH_HELD_OUT:
                break
    rows = np.concatenate([every[:0], *(fold.held for fold in folds)])
    targets = torch.tensor((validation or examples).targets[rows])
    record = {
        "seed": settings.seed,
        "rows": len(examples),
        "held_out_rows": len(rows),
        "recipe": "paper",
        "epochs": trainer.recipe.epochs,
    }
    counts = class_counts(tree, examples.targets)
    held_out = HeldOut(torch.cat(logits), targets, rows)
    return Fitted(head.cpu(), held_out, counts, record, tuple(folds))
