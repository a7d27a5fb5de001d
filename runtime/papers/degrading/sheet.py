"""A contact sheet: for each level, some source photos above their distorted copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...encoders.photos.decoding import open_photo

COLUMNS, MOST_LEVELS = 7, 8
CELL, GAP, LINE = 176, 10, 16
BAND = 2 * LINE + 2 * (CELL + GAP) + 4 * LINE
TITLE = "Source photos above their distorted copies. The levels are model-labelled."


@dataclass(frozen=True)
class Example:
    source: Path
    photo: Path
    name: str
    answer: str
    """The name of the label's ancestor at the level."""
    steps: Sequence[str]


def contact_sheet(bands: Mapping[str, Sequence[Example]]) -> Image.Image:
    """`bands` maps a heading to at most COLUMNS examples."""
    size = (GAP + COLUMNS * (CELL + GAP), 2 * LINE + len(bands) * BAND)
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    large, small = _font(15), _font(11)
    draw.text((GAP, GAP), TITLE, "black", large)
    for band, (heading, examples) in enumerate(bands.items()):
        top = 2 * LINE + band * BAND
        draw.line((GAP, top + 2, sheet.width - GAP, top + 2), "lightgrey")
        draw.text((GAP, top + 8), heading, "black", large)
        for column, example in enumerate(examples):
            x, y = GAP + column * (CELL + GAP), top + 2 * LINE
            for photo in (example.source, example.photo):
                cell = ImageOps.pad(open_photo(photo, CELL), (CELL, CELL), color="#eee")
                sheet.paste(cell, (x, y))
                y += CELL + GAP // 2
            steps = ", ".join(example.steps[:2]), ", ".join(example.steps[2:])
            for text in (example.name, f"Answer: {example.answer}", *steps):
                text = " ".join(text.split())
                while small.getlength(text) > CELL:
                    text = text[:-2] + "…"
                draw.text((x, y), text, "black", small)
                y += LINE
    return sheet


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font lacks most letters outside ASCII."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
