"""How each archive's cloud mask marks the pixels that show the ground."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Flags
from bldage_map.errors import InputError
from bldage_map.imagery.landsat import UNCLEAR_BITS
from bldage_map.settings.lists import parse_whole_numbers

NO_MASK = "none"


@dataclass(frozen=True, kw_only=True)
class Coding:
    """A mask of classes has `clear_values`, and one of flags has `unclear_bits`."""

    unclear_bits: int = 0
    clear_values: tuple[int, ...] = ()

    def is_clear(self, mask: Array) -> Flags:
        if self.clear_values:
            return np.isin(mask, self.clear_values)
        clear: Flags = (mask.astype(np.uint16, copy=False) & self.unclear_bits) == 0
        return clear


# Each keeps land and water, and drops fill, cloud, shadow and snow.
CODINGS = {
    "collection2": Coding(unclear_bits=UNCLEAR_BITS),
    # Bits 1 and 2 mark clear land and water.
    "collection1": Coding(unclear_bits=0b111001),
    "cfmask": Coding(clear_values=(0, 1)),
    "dea": Coding(clear_values=(1, 5)),
    # Bit 5 is water, and bits 6 and 7 grade the aerosol.
    "hls": Coding(unclear_bits=0b11111),
    # Bit 5 is water, and the higher bits are cautions.
    "force": Coding(unclear_bits=0b11111),
}
# The masks that only one coding goes by, best first.
CODING_OF_MASK = {
    "qa_pixel": "collection2",
    "pixel_qa": "collection1",
    "cfmask": "cfmask",
    "oa_fmask": "dea",
    "hls_fmask": "hls",
    "qai": "force",
}
# Archives code a plain Fmask in at least three ways. Any other layer that is named for quality is an UNKNOWN_MASK.
UNKNOWN_MASK = "quality"
MASKS = (*CODING_OF_MASK, "fmask", UNKNOWN_MASK)
CHOICES = f"one of {', '.join(CODINGS)}, as the values that mean clear, like 0,1, or as {NO_MASK} to use no mask"


def declared_coding(quality: str | None) -> Coding | None:
    """The coding that --quality names or lists, if it does.

    >>> declared_coding("0, 1") == declared_coding("cfmask")
    True
    """
    if quality is None or quality == NO_MASK:
        return None
    if quality in CODINGS:
        return CODINGS[quality]
    if values := parse_whole_numbers(quality):
        return Coding(clear_values=tuple(values))
    raise InputError(f"Unknown cloud mask coding {quality!r}. Give --quality as {CHOICES}.")
