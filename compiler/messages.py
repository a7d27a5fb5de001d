"""Name options in a message as its reader writes them.

Messages are written with flags, such as --label-map. They reach a Python caller with
keywords in their place.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

KEYWORDS: dict[str, set[object]] = {}
"""Every option that has been declared, with its fixed choices, if it has any."""

_COMMANDS = "compile|show|check|train|adopt|predict|evaluate|review|degrade|export"
# Users' own text, and whole commands, are matched only in order to be left alone.
_FLAG = re.compile(
    rf'"[^"\n]*"|hiergen (?:{_COMMANDS}) [^`\n]*'
    r"|(?<![\w/.-])--(?P<name>[a-z][a-z-]*)"
    r"""(?: (?!--)(?P<value>'[^'\n]*'|[^\s"`(]*\w))?"""
)
_on_command_line = ContextVar("on_command_line", default=False)


@contextmanager
def on_command_line() -> Iterator[None]:
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def for_reader(message: str) -> str:
    return message if _on_command_line.get() else _FLAG.sub(_as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    name, value = (match["name"] or "").replace("-", "_"), match["value"] or ""
    if name not in KEYWORDS:
        return match[0]
    if value in (*KEYWORDS[name], "none") or re.search("[=,']", value):
        return '`{}="{}"`'.format(name, value.strip("'"))
    keyword = (
        f"`{name}=True`" if True in KEYWORDS[name] and value != "is" else f"`{name}`"
    )
    return f"{keyword} {value}".rstrip()


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def logger(name: str) -> logging.Logger:
    """A module's logger, whose records name options as errors do."""
    log = logging.getLogger(name)
    log.addFilter(_reword)
    return log


def _reword(record: logging.LogRecord) -> bool:
    record.msg, record.args = for_reader(record.getMessage()), None
    return True
