"""Small photos and small backbones, so that tests need no network."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from hiergen.runtime.data.folders import photo_examples
from hiergen.runtime.encoders.photos.encoder import PhotoEncoder
from hiergen.runtime.encoders.photos.inference import Inference


def tiny_backbone(folder, architecture="test_vit", classes=0, seed=0, **arguments):
    """Save a timm model with random weights for 32 px, and return its name."""
    import timm
    import torch

    if "vit" in architecture:
        arguments = {"img_size": 32, "patch_size": 8, "depth": 2} | arguments
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = timm.create_model(architecture, num_classes=classes, **arguments)
        # timm starts layer scales near 0 and norms at 1, which would hide faults.
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:
                mean = 0.0 if name.endswith("bias") else 1.0
                torch.nn.init.normal_(parameter, mean, 0.1)
    model.pretrained_cfg["input_size"] = (3, 32, 32)
    timm.models.save_for_hf(
        model, folder, model_args=arguments, safe_serialization=True
    )
    return str(folder)


def write_photos(folder, counts, seed=0, noise=20):
    """Write `counts[label]` photos in each class folder. Each class has a colour."""
    random = np.random.default_rng(seed)
    paths = []
    for label, count in counts.items():
        name = label.rpartition("/")[2]
        colour = np.random.default_rng(zlib.crc32(name.encode())).uniform(30, 225, 3)
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            pixels = colour + random.normal(0, noise, (5, 6, 3))
            image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            paths.append(Path(folder, label, f"{index:03}.jpg"))
            image.resize((48, 40)).save(paths[-1])
    return paths


def infer(spec, photos, **options):
    """The backbone's features, without the cache."""
    batches = Inference(spec, **options).batches(photos)
    return np.concatenate([batch.values for batch in batches])


def cached_features(photos, spec):
    return PhotoEncoder(spec).encode(photo_examples("photos", photos))
