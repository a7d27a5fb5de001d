"""A box in a photo, which is a row of its own."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...compiler.cells import NOTHING
from ...compiler.errors import HiergenError

Box = tuple[float, ...]
"""Left, top, width and height: in pixels or, if none is above 1, in shares of the
upright photo."""

BOX_HEADINGS = ("x", "y", "width", "height")
# A detector's box is tight, and often cuts off a tail or an ear.
MARGIN = 1.1


@dataclass(frozen=True)
class Cutout:
    photo: Path
    box: Box | None
    """None for a photo in which nothing was found."""

    def __str__(self) -> str:
        return f"{self.photo} at {', '.join(f'{n:g}' for n in self.box or ())}"

    def square(self, width: int, height: int) -> tuple[float, float, float]:
        """Its left, top and side, in a photo of this size. A backbone crops a square,
        and so would cut the ends off the box itself."""
        assert self.box is not None
        scales = (width, height) * 2 if max(self.box) <= 1 else (1,) * 4
        x, y, across, down = (n * s for n, s in zip(self.box, scales, strict=True))
        if x >= width or y >= height or x + across <= 0 or y + down <= 0:
            raise ValueError(f"the box lies outside its {width} x {height} pixels")
        side = min(MARGIN * max(across, down, 2), max(width, height))

        def start(centre: float, whole: int) -> float:
            return sorted((0, whole - side, centre - side / 2))[1]

        return start(x + across / 2, width), start(y + down / 2, height), side


def photo_of(row: "Path | Cutout") -> Path:
    return row.photo if isinstance(row, Cutout) else row


def has_no_box(row: object) -> bool:
    return isinstance(row, Cutout) and row.box is None


def as_box(
    values: Sequence[object], location: str, corners: bool = False
) -> Box | None:
    """From four numbers, or None from empty cells. With `corners`, the last two are the
    right and the bottom."""
    if all(value == "" or str(value) in NOTHING for value in values):
        return None
    for place, value in enumerate(values):
        # A width of 1.200 pixels is no width, where a left edge of 1.200 may be meant.
        marks = "," if place < 2 else ",."
        if isinstance(value, str) and re.fullmatch(rf"[1-9][{marks}]\d{{3}}", value):
            raise HiergenError(
                f'{location}: "{value}" may be in thousands. Write the boxes without a '
                "separator for those."
            )
    try:
        x, y, across, down = (float(str(value).replace(",", ".")) for value in values)
        box = (x, y, across - x, down - y) if corners else (x, y, across, down)
        if all(map(math.isfinite, box)) and min(box[2:]) > 0:
            return box
    except ValueError:
        pass
    raise HiergenError(
        f"{location}: a box is four numbers with a width and a height above 0, not "
        f"{', '.join(map(str, values))}."
    )
