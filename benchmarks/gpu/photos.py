"""Features from JPEGs beside the usual DataLoader, and answers beside the CPU's."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageChops
from torch.utils.data import DataLoader

from hiergen.runtime.data.folders import photo_examples
from hiergen.runtime.encoders.photos.backbone import describe_backbone
from hiergen.runtime.encoders.photos.encoder import PhotoEncoder
from hiergen.runtime.encoders.photos.inference import FEWEST_FOR_GPU_DECODING

from ..measure import CHECKOUT, HIERGEN, print_table, race, run_process
from ..usual_script import Photos

ARCHITECTURE, SIDE = "vit_small_patch14_dinov2", 224
# The longer side, the distinct files, and how often each is read.
SETS = {"500 px, mixed shapes": (500, 1024, 20), "12 megapixels": (4000, 64, 24)}


def write_photos(folder: Path, side: int, count: int) -> list[str]:
    """Crops of the cat in 4 x 2 classes of tint, with grain for a realistic file."""
    cat = Image.open(CHECKOUT / "examples/cat.jpg").convert("RGB")
    grain = Image.effect_noise((side, side), 10).convert("RGB")

    def write(number: int) -> str:
        random = np.random.default_rng(number)
        short = side * 3 // 4 if side > 1000 else int(side * random.uniform(0.6, 0.8))
        size = (side, short) if random.random() < 0.75 else (short, side)
        box = random.uniform([0, 0, 0.8, 0.8], [0.2, 0.2, 1, 1]) * (cat.size * 2)
        kind = np.array([number % 2, number // 2 % 2, number // 4 % 2])
        tint = 170 + 50 * kind + random.normal(0, 12, 3)
        photo = ImageChops.multiply(
            cat.resize(size, box=tuple(box)),
            Image.new("RGB", size, tuple(tint.clip(0, 255).astype(int))),
        )
        path = folder / f"{kind[0]}{kind[1]}" / f"tint{number % 8}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        ImageChops.add(photo, grain, offset=-128).save(path, quality=90)
        return str(path)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(write, range(count)))


def our_features(encoder: PhotoEncoder, paths: list[str]) -> np.ndarray:
    batches = encoder.stream(photo_examples("photos", paths))
    return np.concatenate([features for _, features in batches])


@torch.inference_mode()
def usual_features(model: torch.nn.Module, paths: list[str]) -> np.ndarray:
    workers = min(16, os.cpu_count() or 1)
    loader = DataLoader(Photos(paths, model), 32, num_workers=workers, pin_memory=True)
    return torch.cat([model(b.cuda(non_blocking=True)) for b in loader]).cpu().numpy()


def speeds(
    model: torch.nn.Module, encoder: PhotoEncoder, paths: list[str]
) -> list[str]:
    found = {}
    jobs = {
        "ours": lambda: found.update(ours=our_features(encoder, paths)),
        "usual": lambda: found.update(usual=usual_features(model, paths)),
    }
    our_features(encoder, paths[:FEWEST_FOR_GPU_DECODING])
    usual_features(model, paths[:32])
    times = race(jobs, rounds=1, warm_up=0)
    # Without the mean, which all features of random weights largely share.
    centred = (torch.tensor(f - found["usual"].mean(0)) for f in found.values())
    return [
        *(f"{len(paths) / taken:,.0f}" for taken in times.values()),
        f"{times['usual'] / times['ours']:.1f}x",
        f"{torch.cosine_similarity(*centred).min():.4f}",
    ]


def agreement(folder: Path, backbone: Path) -> list[str]:
    run = folder.with_name("run")
    run_process(*HIERGEN, "train", folder, "--backbone", backbone, "-o", run)
    on_gpu, on_cpu = (
        run_process(*HIERGEN, "predict", run, folder, "--json", **variables).output
        for variables in ({}, {"CUDA_VISIBLE_DEVICES": ""})
    )
    lines = zip(on_gpu.splitlines(), on_cpu.splitlines(), strict=True)
    pairs = [(json.loads(first), json.loads(second)) for first, second in lines]
    shares = (np.mean([a[k] == b[k] for a, b in pairs]) for k in ("class", "answer"))
    return [f"{len(pairs):,}", *(f"{share:.1%}" for share in shares)]


def report(scratch: Path) -> None:
    arguments = {"img_size": SIDE, "init_values": 0.5}
    model = timm.create_model(ARCHITECTURE, num_classes=0, **arguments).eval()
    model.pretrained_cfg["input_size"] = (3, SIDE, SIDE)
    backbone = scratch / "backbone"
    timm.models.save_for_hf(
        model, backbone, model_args=arguments, safe_serialization=True
    )
    encoder, rows = PhotoEncoder(describe_backbone(str(backbone))), []
    for name, (side, count, repeats) in SETS.items():
        paths = write_photos(scratch / str(side), side, count) * repeats
        rows.append(
            [f"{len(paths):,} of {name}", *speeds(model.cuda(), encoder, paths)]
        )
    header = ["JPEGs a second", "hiergen", "Usual script", "Speed-up", "Least cosine"]
    print_table(header, rows)
    header = ["Photos", "Same class as on the CPU", "Same answer"]
    print_table(header, [agreement(scratch / "500", backbone)])
