"""What the report and the review page share."""

from pathlib import Path
from typing import Any

import jinja2

from ...compiler.files import replacing
from ...compiler.wording import last_two_steps
from ..examples import Examples
from .summary_text import percent

SIGNATURE = '<meta name="generator" content="hiergen">'
SIGNATURE_PATTERN = rf"(?s)\A.{{0,4096}}{SIGNATURE}"


def write_html(path: Path, template: str, values: dict[str, Any]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hiergen.templates", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, grouped="{:,}".format)
    html = environment.get_template(template).render(values, signature=SIGNATURE)
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


def source_title(rows: Examples) -> str:
    source = Path(rows.source)
    return last_two_steps(source.resolve()) if source.exists() else rows.source
