"""The base of every validated description, and how its errors are worded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from bldage_map.errors import InputError
from bldage_map.spelling import flag, reject_unknown

_PLAIN_WORDS = {
    "a valid tuple": "a list",
    "a valid integer": "a whole number",
    "a valid number": "a number",
    "a valid string": "text, in quotes",
    "a valid boolean": "true or false, without quotes",
}


class Settings(BaseModel):
    """A frozen group of settings that takes NumPy's numbers and arrays as Python's own."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _without_numpy(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        return {key: plain(value) for key, value in values.items()}

    @classmethod
    def parse(cls, values: Mapping[str, Any], spell: Callable[[str], str] = flag) -> Self:
        """Validate settings from a user. `spell` gives a field the name by which the user knows it."""
        reject_unknown(map(spell, values), list(map(spell, cls.model_fields)), "setting")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = spell(str(fault["loc"][0]))
            if fault["type"] == "missing":
                raise InputError(f"{name} is missing. Give it a value.") from None
            demand = fault["msg"].removeprefix("Value error, ").replace("Input should be", "It must be")
            for theirs, ours in _PLAIN_WORDS.items():
                demand = demand.replace(theirs, ours)
            raise InputError(f"{name} is {fault['input']!r}. {demand}.") from None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Take this group's own settings out of a function's keywords. None leaves a default as it is."""
        return cls.parse({key: keywords[key] for key in cls.model_fields if keywords.get(key) is not None})

    def but(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return self.model_copy(update=changes)


def plain(value: Any) -> Any:
    """A value with Python's numbers in place of NumPy's, and tuples in place of lists and arrays.

    >>> plain(np.array([1945, 1984])), plain(np.True_)
    ((1945, 1984), True)
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | range) or type(value) is tuple:
        return tuple(map(plain, value))
    return value


def within(default: float, lowest: float, highest: float) -> Any:
    """A numeric field with inclusive limits."""
    return Field(default, ge=lowest, le=highest, strict=True)


def positive(default: float, highest: float) -> Any:
    """A numeric field above 0."""
    return Field(default, gt=0, le=highest, strict=True)


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("It must be a whole number")
    return value


# As typed in a manifest, a whole number may stand in quotes.
Whole = Annotated[int, BeforeValidator(_not_a_switch)]
