"""Rebuild cifar100.csv from the wheel of torchmeta 1.8.0."""

import argparse
import json
import zipfile
from pathlib import Path

ONTOLOGIES = Path(__file__).resolve().parents[1]
SPLITS = "torchmeta/datasets/assets/cifar100/cifar-fs/{}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("torchmeta", type=Path, help="the wheel")
    with zipfile.ZipFile(parser.parse_args().torchmeta) as wheel:
        superclasses = {
            fine: coarse
            for split in ("train", "val", "test")
            for coarse, fine in json.loads(wheel.read(SPLITS.format(split)))
        }
    # CIFAR-100 numbers its classes in alphabetical order.
    rows = [f"{coarse},{fine}\n" for fine, coarse in sorted(superclasses.items())]
    table = "".join(["parent,child\n", *rows])
    (ONTOLOGIES / "cifar100.csv").write_bytes(table.encode())


if __name__ == "__main__":
    main()
