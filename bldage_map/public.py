"""What every public function promises: no keyword is ignored, errors name keywords, and no token gets out."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import ParamSpec, TypeVar

from bldage_map.errors import BldageError, explain
from bldage_map.spelling import for_caller, reject_unknown
from bldage_map.urls import scrub_library_logs, without_secrets

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def public(
    options: type | None = None,
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Decorate a public function. `options` is the TypedDict of its `**options`, if it has them."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        parameters = inspect.signature(function).parameters.values()
        known = [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]
        if options:
            known += options.__annotations__

        @wraps(function)
        def guarded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
            reject_unknown(keywords, known)
            scrub_library_logs()
            try:
                return function(*arguments, **keywords)
            except Exception as error:
                if isinstance(error, BldageError):
                    error.args = (for_caller(str(error)),)
                if any(map(_holds_secret, _causes(error))):
                    error.__cause__ = error.__context__ = None
                if not _holds_secret(error):
                    raise
                replacement = BldageError(explain(error)).with_traceback(error.__traceback__)
            # Raised out here, so that the original does not become its context.
            raise replacement

        return guarded

    return decorate


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen = [error]
    for link in seen:
        for cause in (link.__cause__, link.__context__):
            if cause is not None and cause not in seen:
                seen.append(cause)
                yield cause


def _holds_secret(error: BaseException) -> bool:
    return without_secrets(str(error)) != str(error)
