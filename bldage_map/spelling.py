"""How options are named to users: as flags on the command line, and as keywords in Python."""

import difflib
import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar

from bldage_map.errors import InputError

# Messages are written with flags. The command line sets this, and public functions then leave them so.
SPEAKS_IN_FLAGS = ContextVar("speaks_in_flags", default=False)

# Text in backticks is a command to copy, and keeps its flags.
_FLAG = r"(?<![^\s(])(--[a-z]+(?:-[a-z]+)*|-o)(?![\w-]|\.\w)"
_EXAMPLE_VALUE = r"(?: (\d[\d,:-]*\d|\w+(?:,\w+)+)\b)?"
_COMMAND_OR_FLAG = re.compile(f"`[^`]*`|{_FLAG}{_EXAMPLE_VALUE}")
_IRREGULAR = {"-o": "output", "--n": "shots_per_class", "--map": "age_map"}


def flag(keyword: str) -> str:
    """The command line's name for a keyword.

    >>> flag("tile_size")
    '--tile-size'
    """
    return "--" + keyword.replace("_", "-")


def as_keywords(message: str) -> str:
    """A message with its flags written as Python's keywords.

    >>> as_keywords("Give --year-field, or run `bldage-map inspect --city a--b.tif`.")
    'Give `year_field`, or run `bldage-map inspect --city a--b.tif`.'
    >>> as_keywords("Declare them with --years 1985-2020.")
    'Declare them with `years="1985-2020"`.'
    """

    def keyword(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        name = _IRREGULAR.get(match[1], match[1].removeprefix("--").replace("-", "_"))
        return f'`{name}="{match[2]}"`' if match[2] else f"`{name}`"

    return _COMMAND_OR_FLAG.sub(keyword, message.replace("another output with -o", "another -o"))


def for_caller(message: str) -> str:
    """A message that names options as whoever called the product does."""
    return message if SPEAKS_IN_FLAGS.get() else as_keywords(message)


def reject_unknown(given: Iterable[str], known: Sequence[str], what: str = "option") -> None:
    """Stop a misspelt name from being ignored."""
    for name in given:
        if name not in known:
            raise InputError(f"Unknown {what} {name!r}. {suggestion(name, known)}")


def suggestion(name: str, known: Sequence[str]) -> str:
    """The remedy for a name that is not known.

    >>> suggestion("brakes", ["breaks", "mask"])
    "Did you mean 'breaks'?"
    """
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
