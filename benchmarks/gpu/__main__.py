"""Print the tables of the docs for this GPU."""

import argparse
import os
import tempfile
from pathlib import Path

import torch

from .. import scale
from . import photos, steps

PARTS = {
    "photos": photos.report,
    "steps": lambda _: steps.report(),
    "fit": lambda _: scale.report([500_000], classes=10_000, width=64),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)}")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this benchmark needs an NVIDIA GPU, and PyTorch finds none")
    torch.manual_seed(0)
    gpu, cores = torch.cuda.get_device_name(), os.cpu_count()
    print(f"{gpu}, {cores} CPU cores, torch {torch.__version__}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HIERGEN_CACHE"] = str(Path(scratch, "cache"))
        for part in options.parts or PARTS:
            PARTS[part](Path(scratch))


if __name__ == "__main__":
    main()
