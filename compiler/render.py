"""Print a head's source."""

import json
import textwrap
from functools import cache
from importlib.resources import files

import jinja2

from .blueprint import Blueprint
from .lower import lower
from .quoting import escape_invisible
from .signature import SIGNATURE


def render(blueprint: Blueprint, command: str = "", formatted: bool = True) -> str:
    """The source of the head. `command` goes in its header.

    Without `formatted` the code is the same, but black is never imported.
    """
    ir = lower(blueprint)
    template = environment().get_template(f"{blueprint.head}.py.jinja")
    return template.render(
        ir=ir,
        head=blueprint,
        tree=blueprint.tree,
        signature=SIGNATURE,
        command=on_one_line(command),
        formatted=formatted,
    )


@cache
def environment() -> jinja2.Environment:
    folder = files("hiergen.templates")
    jinja = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters["black"] = format_statements
    return jinja


def format_statements(code: str, enabled: bool) -> str:
    """Run black on statements of a method.

    Only the code that follows the hierarchy needs it. The rest is formatted in the
    templates, and the tables would take black seconds.
    """
    if not enabled or not code.strip():
        return code
    import black

    indent = " " * 8
    mode = black.Mode(line_length=black.Mode().line_length - len(indent))
    return textwrap.indent(black.format_str(textwrap.dedent(code), mode=mode), indent)


def on_one_line(text: str) -> str:
    escaped = (json.dumps(c)[1:-1] if c < " " else c for c in text)
    return escape_invisible("".join(escaped))
