"""Write in folders: whether it can be done, and so that no reader sees half a file."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def try_writing_in(folder: Path) -> None:
    """Raises the system's error if it cannot be done.

    Not by `tempfile`: on Windows before Python 3.13, that answers a refusal by trying other names for hours.
    """
    probe = folder / f".{uuid.uuid4().hex}"
    probe.touch(exist_ok=False)
    probe.unlink(missing_ok=True)


@contextmanager
def write_whole(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path` in one step. After an error, `path` is as it was.

    The draft lies beside `path`, and is named `.<random>.partial`, so that two writers never share one.
    """
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
