"""Runs that are put together without training, for tests of what reads a run."""

import numpy as np
import small_runs
import torch
from small_heads import WIDTH

from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.runtime.calibration import Calibration
from hiergen.runtime.calibration.threshold import Steps
from hiergen.runtime.encoders.choosing import features_for
from hiergen.runtime.encoders.photos.encoder import PhotoEncoder
from hiergen.runtime.heads import build_head
from hiergen.runtime.run.run import Run


def calibrated(head, accuracy=0.6, background=()):
    """A calibration whose threshold for any whole percentage is that same number."""
    shares = np.arange(1, 100) / 100
    steps = Steps.of(shares.astype(np.float32), shares)
    calibration = Calibration(accuracy, "balanced", background, 99, steps)
    head.threshold.fill_(calibration.threshold())
    return calibration


def random_run(blueprint, backbone=None):
    torch.manual_seed(0)
    head = build_head(blueprint, backbone.width if backbone else WIDTH).eval()
    head.temperature.fill_(0.4)
    head.log_prior.copy_(torch.randn(blueprint.tree.class_count).log_softmax(0))
    encoder = features_for(blueprint.reads_tokens, WIDTH)
    encoder = PhotoEncoder(backbone) if backbone else encoder
    return Run(blueprint, head, encoder, calibrated(head))


def transparent_run(tree, background=()):
    """A calibrated flat run whose features are its logits."""
    run = small_runs.transparent_run(plan(tree, Shape(head="flat")))
    run.calibration = calibrated(run.head, background=background)
    return run
