"""Replace a set of output files together, or not at all.

Files are written into a hidden folder beside their destination. A journal there marks the set as complete,
so that if the process dies while renaming them, the next run on that output finishes the job.
"""

from __future__ import annotations

import errno
import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from bldage_map.errors import BldageError, InputError, require_utf8_name
from bldage_map.folders import try_writing_in, write_whole
from bldage_map.products.outputs import orphaned_sidecars

_JOURNAL = "journal"


class OutputBusyError(BldageError):
    """Another run is writing the same output."""


@dataclass(frozen=True)
class Publication:
    """`targets` share one folder, the main file first. A target that is not written gets removed.

    `vacant` are the targets that did not exist, and that there is no leave to replace.
    """

    targets: tuple[Path, ...]
    vacant: tuple[Path, ...] = ()

    @property
    def staging(self) -> Path:
        return self.targets[0].with_name(f".{self.targets[0].name}.publishing")

    def aside(self, target: Path) -> Path:
        """Where to write a target until it is published."""
        self.staging.mkdir(exist_ok=True)
        return self.staging / target.name

    def protect(self, inputs: Iterable[Path]) -> None:
        for given in filter(Path.exists, inputs):
            for target in self.targets:
                if target.exists() and target.samefile(given):
                    raise InputError(
                        f"{target} is one of the inputs, and is never overwritten. Give another output with -o."
                    )

    def sparing(self, *paths: Path) -> Publication:
        spared = {path.absolute() for path in paths}
        return replace(self, targets=tuple(target for target in self.targets if target not in spared))

    def publish(self) -> None:
        written = [target.name for target in self.targets if self.aside(target).exists()]
        stale = [target.name for target in self.targets if target.name not in written]
        for name in written:
            _flush(self.staging / name)
        try:
            for target in filter(os.path.lexists, self.vacant):
                raise FileExistsError(errno.EEXIST, "it appeared during the run", str(target))
            for target in filter(Path.exists, self.targets):
                # Changes nothing, but fails on Windows while QGIS holds the file open.
                target.rename(target)
            with write_whole(self.staging / _JOURNAL) as draft:
                draft.write_text(json.dumps({"move": written, "remove": stale}), "utf-8")
                _flush(draft)
            self.finish()
        except OSError as error:
            raise BldageError(
                f"Cannot replace {error.filename2 or error.filename}: {error.strerror}. {self._keep()}"
            ) from error

    def finish(self) -> None:
        """Complete a publication that has a journal, and discard one that has none."""
        journal = self.staging / _JOURNAL
        folder = self.targets[0].parent
        if journal.exists():
            plan = json.loads(journal.read_text("utf-8"))
            for name in plan["remove"]:
                (folder / Path(name).name).unlink(missing_ok=True)
            for name in plan["move"]:
                file = self.staging / Path(name).name
                if file.exists():
                    file.replace(folder / file.name)
        shutil.rmtree(self.staging, ignore_errors=True)

    def _keep(self) -> str:
        if (self.staging / _JOURNAL).exists():
            return f"The rest of the result is kept in {self.staging}; the next run on this output moves it into place."
        main = self.targets[0]
        free = (main.with_name(f"{main.stem}_unpublished_{number}") for number in range(1, 10**6))
        kept = self.staging.rename(next(path for path in free if not path.exists()))
        return f"The result is kept in {kept}. Close any program that has the old files open, and move it over them."


@contextmanager
def claim(
    targets: Sequence[Path],
    inputs: Iterable[Path],
    overwrite: bool,
    disposable: Sequence[Path] = (),
    lock_as: Path | None = None,
) -> Iterator[Publication]:
    """Check and lock the outputs before any work. `disposable` files go with the old ones that they describe.

    `lock_as` is the output that these files belong to, if they are not a set of their own.
    """
    publication = Publication(tuple(path.absolute() for path in (*targets, *disposable)))
    _require_writable(publication.targets)
    publication.protect(inputs)
    for target in targets:
        _require_no_other_layers(target)
    with _locked(publication, lock_as or publication.targets[0]):
        if not overwrite:
            require_absent([*targets, *orphaned_sidecars(disposable)])
            publication = replace(publication, vacant=publication.targets[: len(targets)])
        yield publication


def _require_no_other_layers(path: Path) -> None:
    """Outputs have one layer and replace the whole file, where QGIS would replace only that layer."""
    if path.suffix.lower() != ".gpkg" or not path.is_file():
        return
    # Unless it is immutable, opening the file would use up the journal that holds a user's edits.
    address = f"{path.absolute().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        tables = database.execute("SELECT table_name FROM gpkg_contents")
        layers = [name for (name,) in tables if name != "layer_styles"]
        if len(layers) > 1:
            raise InputError(f"{path} has several layers, which would be lost: {', '.join(layers)}. Give another -o.")


def require_absent(paths: Iterable[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise InputError(f"{path} exists already. Give another output with -o, or replace it with --overwrite.")


@contextmanager
def _locked(publication: Publication, main: Path) -> Iterator[None]:
    """The operating system frees the lock when its process ends, so a dead run never blocks the next."""
    lock = FileLock(main.with_name(f".{main.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OutputBusyError(f"Another run is writing {main}. Wait for it, or give another output with -o.") from None
    try:
        publication.finish()
        yield
    finally:
        # If this fails again the journal stays, and the error in flight has said so.
        with suppress(OSError):
            publication.finish()
        # Removed while held where the system allows it; filelock rejects a lock on a removed file.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _require_writable(targets: Sequence[Path]) -> None:
    require_utf8_name(targets[0])
    folder = targets[0].parent
    if not folder.is_dir():
        raise InputError(f"The folder {folder} does not exist. Create it, or give another output with -o.")
    try:
        try_writing_in(folder)
        # Raises if the longest name that will be needed is too long for the file system.
        longest_name = max((target.name for target in targets), key=len)
        (folder / f".{longest_name}.publishing").exists()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Give another output with -o.") from error
    for target in filter(Path.is_dir, targets):
        raise InputError(f"{target} is a folder. Give -o the name of a file.")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
