"""Match names as users type them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def plain_name(name: object) -> str:
    """A field's name without case, accents, spaces or punctuation.

    >>> plain_name(" Año de_Construcción ")
    'anodeconstruccion'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", str(name)).lower())


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that the user means, preferring an exact match."""
    matches = [name for name in names if plain_name(name) == plain_name(wanted)]
    return wanted if wanted in matches else next(iter(matches), None)


def distinct_names(header: Sequence[str]) -> list[str]:
    """A repeated heading keeps a name of its own, so that the year's field shows as ambiguous."""
    return [name + "'" * header[:index].count(name) for index, name in enumerate(header)]
