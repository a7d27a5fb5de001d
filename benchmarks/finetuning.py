"""Fine-tuning beside the frozen backbone, on the grocery photos."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from .measure import HIERGEN, SHARED, print_table, run_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--backbone", default="resnet18.a1_in1k")
    parser.add_argument("--image-size", type=int, default=128)
    arguments = parser.parse_args()
    grocery = arguments.data / "photos/grocery"
    model = ("--backbone", arguments.backbone, "--image-size", arguments.image_size)

    rows, right = [], []
    for name, options in (("Frozen", ()), ("Fine-tuned", ("--finetune",))):
        with tempfile.TemporaryDirectory() as scratch:
            run, cache = Path(scratch, "run"), {"HIERGEN_CACHE": f"{scratch}/cache"}
            train = ("train", grocery / "train", "-o", run, *model, *options)
            process = run_process(*HIERGEN, *train, **cache)
            predict = ("predict", run, grocery / "test", "--json")
            lines = run_process(*HIERGEN, *predict, **cache).output.splitlines()
        scores = np.array([score(json.loads(line)) for line in lines], dtype=float)
        right.append(scores[:, 0])
        top1, named = scores.T
        shares = [f"{rows.mean():.1%}" for rows in (top1, named, top1[named > 0])]
        rows.append((name, *shares, f"{process.seconds:.0f} s"))

    print(f"{arguments.backbone} at {arguments.image_size} px\n")
    print_table(
        (
            "Backbone",
            "Top-1",
            "Named",
            "Named rightly",
            "`train`",
        ),
        rows,
    )
    gains = 100 * (right[1] - right[0])
    margin = 1.96 * gains.std(ddof=1) / np.sqrt(len(gains))
    print(f"Gain in top-1: {gains.mean():+.1f} ± {margin:.1f} points (paired, 95%)")


def score(prediction: dict) -> tuple[bool, bool]:
    """Whether the top class is right, and whether it is the answer."""
    folder = Path(prediction["input"]).parent.name
    return prediction["class"].split("/")[-1] == folder, prediction["status"] == "class"


if __name__ == "__main__":
    main()
