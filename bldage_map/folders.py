"""Whether a folder can be written in."""

import uuid
from pathlib import Path


def try_writing_in(folder: Path) -> None:
    """Raises the system's error if it cannot be done.

    Not by `tempfile`: on Windows before Python 3.13, that answers a refusal by trying other names for hours.
    """
    probe = folder / f".{uuid.uuid4().hex}"
    probe.touch(exist_ok=False)
    probe.unlink(missing_ok=True)
