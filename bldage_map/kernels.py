"""What every Numba kernel shares."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and release the GIL.

    No fast-math: a pixel's result must not depend on whether it fell in a loop's vector body or its tail.
    """
    compiler = partial(numba.njit, function, nogil=True, error_model="numpy")
    try:
        return cast(_Function, compiler(cache=True))
    except RuntimeError:
        # Numba can write neither beside the code nor in the home folder, so each run compiles anew.
        return cast(_Function, compiler(cache=False))
