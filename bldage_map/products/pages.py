"""HTML pages from the templates beside this file. Every value is escaped unless it is marked as markup."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from pathlib import PureWindowsPath

import jinja2


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("bldage_map.products")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": "{:.0%}".format, "grouped": "{:,.0f}".format, "tenths": "{:,.1f}".format}
    environment.filters["moment"] = _moment
    return environment


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


def file_name(path: str) -> str:
    """Pages get forwarded, so they name no folders. Windows' rules read both kinds of slash."""
    return PureWindowsPath(path).name


def without_folders(text: str, paths: Iterable[str]) -> str:
    """A message without the folders that hold these files, taken in order.

    >>> without_folders("/home/a b/in/x.tif and /mnt/y.csv differ", ["/home/a b/cities.toml", "/mnt/y.csv"])
    'in/x.tif and y.csv differ'
    """
    for path in paths:
        folder = path.rstrip("/\\").removesuffix(file_name(path))
        if len(folder) > 1 and folder in text:
            text = re.sub(rf"(?<![\w/\\]){re.escape(folder)}", "", text)
    return text


def _moment(time: str) -> str:
    """
    >>> _moment("2025-03-04T17:02:22+00:00")
    '4 Mar 2025, 17:02 UTC'
    """
    parsed = datetime.fromisoformat(time)
    return f"{parsed.day} {parsed:%b %Y, %H:%M %Z}"
