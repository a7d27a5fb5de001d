"""Boxes in the JSON of MegaDetector, and of COCO, which is also labelled data."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...compiler.cells import as_text
from ...compiler.errors import HiergenError
from ...compiler.readers.containers.table import Table
from ...compiler.readers.containers.text import read_text
from .cutouts import BOX_HEADINGS, Box, as_box

# MegaDetector's usual threshold, for a file that recommends none.
CONFIDENCE = 0.2
# What COCO Camera Traps says of a photo, under the headings that a table has.
GROUPS = ("location", "seq_id")


def read_detections(
    path: Path, confidence: float | None, for_labels: bool
) -> dict[str, list[Box]]:
    """The boxes of each file that is named. `for_labels`, a person or a vehicle beside
    an animal is left out, since the photo's label is not theirs."""
    with _document(path) as document:
        found: dict[str, list[Box]] = {}
        if "annotations" in document:
            for image, _, box in _annotations(document, path):
                found.setdefault(image["file_name"], []).extend([box] if box else [])
            return found
        advice = document.get("info", {}).get("detector_metadata") or {}
        advised = float(advice.get("typical_detection_threshold", CONFIDENCE))
        least = advised if confidence is None else confidence
        kinds = document.get("detection_categories", {})
        for image in document["images"]:
            # A photo that the detector failed on has none.
            sure = [
                d for d in image.get("detections") or () if float(d["conf"]) >= least
            ]
            animals = [d for d in sure if kinds.get(str(d["category"])) == "animal"]
            kept = (for_labels and animals) or sure
            boxes = (_box(one["bbox"], f"{path}: {image['file']}") for one in kept)
            found[image["file"]] = list(filter(None, boxes))
        return found


def coco_table(path: Path) -> Table:
    """A row for each annotation, and one without a label for a photo that has none."""
    with _document(path) as document:
        if "annotations" not in document:
            raise HiergenError(
                f"{path} has no annotations, so it is not COCO data. Give a detector's "
                "results as --boxes, beside the photos."
            )
        names = {str(one["id"]): one["name"] for one in document["categories"]}
        rows = [
            [image["file_name"], "" if kind is None else names[str(kind)]]
            + [image.get(heading, "") for heading in GROUPS]
            + list(box or [""] * 4)
            for image, kind, box in _annotations(document, path)
        ]
    if not rows:
        raise HiergenError(f"{path} lists no images.")
    columns = [as_text(column) for column in zip(*rows, strict=True)]
    header = ("path", "label", *GROUPS, *BOX_HEADINGS)
    return Table(str(path), header, columns, list(range(1, len(rows) + 1)))


def _annotations(document: Any, path: Path) -> Iterator[tuple[Any, Any, Box | None]]:
    """Where the file says how large a photo is, its boxes are in shares, and so still
    fit if the photo has been scaled."""
    of_image: dict[str, list[Any]] = {}
    for one in document["annotations"]:
        of_image.setdefault(str(one["image_id"]), []).append(one)
    for image in document["images"]:
        sides = [float(image.get(side) or 0) for side in ("width", "height")] * 2
        for one in of_image.get(str(image["id"]), [{}]):
            box = _box(one.get("bbox"), f"{path}: {image['file_name']}")
            if box and min(sides) > 0:
                shares = (n / side for n, side in zip(box, sides, strict=True))
                box = tuple(min(1.0, round(share, 6)) for share in shares)
            yield image, one.get("category_id"), box


def _box(numbers: Any, location: str) -> Box | None:
    """Detectors and annotators both leave a few boxes with no area."""
    return as_box(numbers, location) if numbers and all(numbers[2:]) else None


@contextmanager
def _document(path: Path) -> Iterator[Any]:
    try:
        yield json.loads(read_text(path))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise HiergenError(
            f"{path}: this is not the JSON of COCO or of MegaDetector's batch output: "
            f"{fault}."
        ) from error
