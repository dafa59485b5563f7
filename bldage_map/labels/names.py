"""Match names as users type them."""

import re
import unicodedata
from collections.abc import Iterable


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
