"""The command line. It only parses and prints; each command is one call to a public function."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import threading
from typing import NoReturn

from bldage_map.cli import (
    assess,
    batch,
    date_buildings,
    evaluate,
    events,
    example,
    fetch,
    fill_in,
    import_table,
    inspect,
    make_map,
    suggest,
    summarise,
)
from bldage_map.errors import BldageError, InputError, explain, lacks_openmp
from bldage_map.spelling import SPEAKS_IN_FLAGS

_GRACE_SECONDS = 5

command = make_map.command
for _module in (
    example,
    fetch,
    inspect,
    import_table,
    evaluate,
    batch,
    suggest,
    fill_in,
    assess,
    date_buildings,
    summarise,
):
    command.add_command(_module.command)


def main() -> None:
    _leave_ascii_locale()
    SPEAKS_IN_FLAGS.set(True)
    # Dask fills the cores, so BLAS need not start threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing the libraries makes a million objects that never die; collecting less often saves half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows redirects output in a code page that lacks the letters of many place names.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # On Windows, Click would turn a quoted pattern into many arguments.
        command.main(prog_name="bldage-map", windows_expand_args=False)
    except (BldageError, MemoryError, OSError) as error:
        _fail(explain(error), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if lacks_openmp(error):  # XGBoost raises a ValueError for a library that does not load.
            _fail(explain(error), 1)
        if events.in_json():
            events.say("error", explain(error))
        raise


def _leave_ascii_locale() -> None:
    """Start again in Python's UTF-8 mode, without which no file with an accent in its name can be opened."""
    if sys.getfilesystemencoding() == "ascii":
        # The option holds even where Python ignores the environment; the variable reaches child processes.
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _terminate(*_: object) -> NoReturn:
    # Tidying up waits for running tasks. A long one is not worth it, since stopping at any moment is safe.
    impatience = threading.Timer(_GRACE_SECONDS, os._exit, [1])
    impatience.daemon = True
    impatience.start()
    _fail("Stopped by SIGTERM. Run the same command again to resume.", 1)


def _fail(message: str, code: int) -> NoReturn:
    events.say("error", message)
    sys.exit(code)
