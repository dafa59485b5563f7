"""QGIS expressions, above all the one that tells whether a typed year can be read.

A form may run no Python, so `labels.years` is restated here as patterns, over the same words.
"""

from __future__ import annotations

import re
import unicodedata

from bldage_map.labels import year_words as words
from bldage_map.labels.years import LONGEST_TEXT

_ACCENTED = "àáâãäåçèéêëìíîïñòóôõöùúûü"
# Arabic, Persian and full-width.
_OTHER_ZEROS = (0x660, 0x6F0, 0xFF10)
_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
_FIRST_OF_ERA = "\u5143"
_FOUR_DIGITS = r"(?<!\d)[12]\d{3}(?!\d)"
_YEAR = f"{_FOUR_DIGITS}(?:'?s|er|x|\u5e74\u4ee3)?"
_USUAL_ANSWER = r"^(before |after )?(1[1-9]|20)\d\d(s|-[12]\d{3})?$|^not a building$"
_CLOCK = r"[t ,]+\d\d?:\d\d.*"
# A day, a month or a short end of a range, and punctuation that changes no meaning.
_SMALL_CHANGE = r"(?<!\d)\d\d?(?!\d)(?:'?s\b)?|[\s.,;:/()\[\]'+-]"


def quote(text: str) -> str:
    r"""Text as a literal.

    >>> print(quote("it's \\d"))
    'it''s \\d'
    """
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def is_blank(field: str) -> str:
    return f"coalesce(trim(\"{field}\"), '') = ''"


def is_readable(field: str) -> str:
    """True for an empty field too. A year to come is a slip, although the reader takes it as unknown."""
    first_year = f"to_int(nullif(regexp_substr(\"{field}\", {quote(_FOUR_DIGITS)}), ''))"
    return (
        f"CASE WHEN {is_blank(field)} THEN true "
        f'WHEN length(trim("{field}")) > {LONGEST_TEXT} THEN false '
        f"WHEN {first_year} > year(now()) THEN false "
        # Most answers end here, and are spared the long pattern whenever the layer is drawn.
        f'WHEN regexp_match("{field}", {quote(_USUAL_ANSWER)}) THEN true '
        f"ELSE regexp_match({_plain(field)}, {quote(readable_pattern())}) > 0 END"
    )


def readable_pattern() -> str:
    """Matches the answers that can be read, once they are in lower case and without accents."""
    neutral = _either(words.NEUTRAL, words.ABOUT, _SMALL_CHANGE)
    ahead = f"{neutral}*{_either(words.UP_TO, words.FROM, words.BEFORE, words.AFTER)}?{neutral}*"
    behind = f"{neutral}*{_either(words.OR_LATER, words.OR_EARLIER)}?{neutral}*"
    answers = _either(
        words.UNKNOWN,
        words.NOT_A_BUILDING,
        rf"(?:.*:(?! *\d{{4}}$))?{ahead}{_YEAR}{behind}(?:{_CLOCK})?",
        # Two years bound a range, whatever it is called.
        rf".*{_FOUR_DIGITS}.+{_FOUR_DIGITS}.*",
        r"[12][., ']\d{3}|[12]\d{3}(?:0\d|1[0-2])(?:[0-3]\d)?",
        r"(?:(?:early|mid|late)[ -])?(?:c(?:1\d|2[01])|(?:1\d|2[01])(?:st|nd|rd|th)[ -]c(?:entury|\.)?)",
        rf"(?:{'|'.join(words.ERAS)}) ?(?:\d\d?|{_FIRST_OF_ERA}){behind}",
    )
    return f"^{answers}$"


def _either(*patterns: re.Pattern[str] | str) -> str:
    return "(?:" + "|".join(each if isinstance(each, str) else each.pattern for each in patterns) + ")"


def _plain(field: str) -> str:
    replacements = {letter: unicodedata.normalize("NFD", letter)[0] for letter in _ACCENTED}
    replacements |= dict.fromkeys(_DASHES, "-") | {"_": " ", "\u00a0": " ", '"': ""}
    replacements |= {chr(zero + digit): str(digit) for zero in _OTHER_ZEROS for digit in range(10)}
    old = ", ".join(map(quote, replacements))
    new = ", ".join(map(quote, replacements.values()))
    return f'trim(replace(lower("{field}"), array({old}), array({new})))'
