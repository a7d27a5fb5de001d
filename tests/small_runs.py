"""Feature files and runs for the tree of `small_heads`."""

import numpy as np
import torch
from small_heads import BLUEPRINTS, PARENTS, TREE

from hiergen.runtime.encoders.choosing import features_for
from hiergen.runtime.heads import as_input, build_head
from hiergen.runtime.run.run import Run

CLASSES = TREE.ids[: TREE.class_count]


def write_taxonomy(path):
    edges = (f"{parent},{node}\n" for node, parent in PARENTS.items() if parent)
    path.write_text("parent,child\n" + "".join(edges))
    return path


def write_features(path, per_class=30, noise=0.7, seed=0, **more):
    """Each node has a direction of its own, and a class lies at its chain's sum."""
    targets = np.repeat(np.arange(len(CLASSES)), per_class)
    features = np.random.default_rng(seed).normal(0, noise, (len(targets), 24))
    for row, target in enumerate(targets):
        features[row, TREE.chain(target)] += 2
    np.savez(path, features=features, labels=np.array(CLASSES)[targets], **more)
    return path


def transparent_run(blueprint=BLUEPRINTS["flat"]):
    """A flat run whose logits are its inputs."""
    size = blueprint.tree.class_count
    head = build_head(blueprint, size).eval()
    head.direct.load_state_dict({"weight": torch.eye(size), "bias": torch.zeros(size)})
    return run_on_features(blueprint, head)


def run_on_features(blueprint, head, **more):
    encoder = features_for(blueprint.reads_tokens, head.in_features)
    return Run(blueprint, head, encoder, **more)


@torch.inference_mode()
def classify(run, features, threshold=None):
    outputs = run.head.classify(as_input(run.head, features), threshold)
    return outputs | {"probabilities": run.head.probabilities(outputs["logits"])}
