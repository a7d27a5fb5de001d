"""Train a head on frozen features as its paper does."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...compiler.blueprint import Blueprint
from ...compiler.errors import HiergenError
from ..calibration.held_out import balancing_weights
from ..class_counts import class_counts
from ..compute.device import choose_device, upload
from ..examples import Examples
from ..fitting.cross_validation import CrossValidation, choose_folds
from ..fitting.descent import batches
from ..fitting.result import FitSettings, Fitted
from ..fitting.scaling import Affine, Features
from ..heads import Head, build_head
from .attention import set_label_vectors
from .attributes import set_attribute_layer
from .recipes import paper_recipe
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
        weights[rows] = balancing_weights(
            targets[rows], torch.from_numpy(self.examples.weights_of(rows))
        )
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
        head = build_head(self.blueprint, width, self.settings.seed)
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
        inputs = list(map(Affine.of, head.layers("input")))
        return self.features.on_raw_features(self.blueprint, head, inputs).to(
            self.device
        )

    def logits(self, head: Head, source: np.ndarray, rows: np.ndarray) -> Tensor:
        pooled = source.ndim == 3 and not self.tokens
        return logits_of(head, head, source[:, 0] if pooled else source, rows)


def fit_paper(
    blueprint: Blueprint,
    examples: Examples,
    validation: Examples | None,
    settings: FitSettings,
) -> Fitted:
    """The recipe chooses nothing, so held-out rows serve calibration alone."""
    tree, trainer = blueprint.tree, _Trainer(blueprint, examples, settings)
    folds = choose_folds(tree, examples, validation, trainer.features, settings.seed)
    validating = CrossValidation(
        tree, examples, validation, folds, trainer.train, trainer.logits
    )
    parts = list(validating.scored(ENOUGH_HELD_OUT))
    record = {"recipe": "paper", "epochs": trainer.recipe.epochs}
    counts = class_counts(tree, examples.targets, examples.weights)
    head = validating.on_all_rows().cpu()
    return Fitted(head, validating.joined(parts), counts, record, folds[: len(parts)])
