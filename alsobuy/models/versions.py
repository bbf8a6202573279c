"""Model versions in a folder: each is a base, plus deltas of the rows changed since.

A version is named by a rising number. Its files never change, and its manifest, `<name>.json`,
is written last, so a reader sees all of it or none. `pinned` names a version to stay on.
"""

import logging
import os
import time
from pathlib import Path

import msgspec
import numpy as np

from alsobuy.compiled import Array
from alsobuy.errors import StateError
from alsobuy.models.files import read_arrays, replacing, under
from alsobuy.models.model import Model
from alsobuy.models.tables import NEIGHBOUR

log = logging.getLogger(__name__)
FORMAT = 1


class Manifest(msgspec.Struct, frozen=True):
    created: float  # epoch seconds
    events: int  # learned so far
    items: int
    base: str
    deltas: list[str]  # in order
    ratings: str | None
    format: int = FORMAT

    @property
    def files(self) -> list[str]:
        return [self.base, *self.deltas, *filter(None, [self.ratings])]


class Versions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        """Oldest first."""
        # A server calls this between requests, and `glob` takes ten times as long.
        files = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208
        return sorted(name[:-5] for name in files if name[-5:] == ".json" and name[:-5].isdecimal())

    def pinned(self) -> str | None:
        try:
            return (self.folder / "pinned").read_text().strip()
        except FileNotFoundError:
            return None

    def current(self) -> str | None:
        """The version that should be served."""
        return self.pinned() or max(self.names(), default=None)

    def pin(self, name: str | None) -> None:
        """Serve this version until further notice; with None, the newest again."""
        if name is None:
            (self.folder / "pinned").unlink(missing_ok=True)
            return
        if name not in self.names():
            raise StateError(f"there is no version {name} in {self.folder}")
        for file in self.manifest(name).files:
            read_arrays(self.folder / file)
        with replacing(self.folder / "pinned") as pin:
            pin.write(name.encode())

    def manifest(self, name: str) -> Manifest:
        path = self.folder / f"{name}.json"
        try:
            manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
        except msgspec.DecodeError as error:
            raise StateError(f"{path} is damaged: {error}") from error
        if manifest.format > FORMAT:
            raise StateError(f"{path} has format {manifest.format}, from a newer alsobuy: upgrade")
        return manifest

    def files(self, name: str) -> list[str]:
        """The version's file names, its manifest last."""
        return [*self.manifest(name).files, f"{name}.json"]

    def next_name(self) -> str:
        """Milliseconds since 1970, so that a trainer with an empty disk reuses no name."""
        return f"{max(time.time_ns() // 10**6, int(max(self.names(), default=0)) + 1):013d}"

    def prune(self, bases: int) -> None:
        """Keep the versions of the newest `bases` bases, and the pinned one with its base's."""
        starts = sorted(path.stem for path in self.folder.glob("*.base"))
        oldest, pinned = min(starts[-bases:], default=""), self.pinned()
        kept = set(self.files(pinned)) if pinned in self.names() else set()
        for path in sorted(self.folder.glob("[0-9]*.*"), key=lambda path: path.suffix != ".json"):
            if path.stem < oldest and path.name not in kept:
                path.unlink()


class ModelReader:
    """Follows a folder of versions. Call `refresh` on the thread that reads `model`."""

    def __init__(self, folder: Path) -> None:
        self.versions = Versions(folder)
        self.model = Model("", {})
        self.manifest: Manifest | None = None
        self.ratings: dict[str, Array] = {}
        self._broken: set[str] = set()

    def refresh(self) -> Array | None:
        """Move to the current version, or the newest sound one before it.

        Returns the rows whose lists changed, or None if the version is the same.
        """
        names, pinned = self.versions.names(), self.versions.pinned()
        self._broken &= set(names)
        for name in reversed(names):
            if name in self._broken or (pinned in names and name > str(pinned)):
                continue
            if name == self.model.name:
                break
            try:
                return self._load(name)
            except FileNotFoundError as error:  # pruned meanwhile, or not copied here yet
                log.warning("Model version %s is not served: %s", name, error)
            except StateError as error:
                log.warning("Model version %s is not served: %s", name, error)
                self._broken.add(name)
        return None

    def _load(self, name: str) -> Array:
        """Every file is read and checked before the model changes."""
        folder, held, wanted = self.versions.folder, self.manifest, self.versions.manifest(name)
        applied = held.deltas if held and held.base == wanted.base else None
        continues = applied is not None and wanted.deltas[: len(applied)] == applied
        model = self.model if continues else Model(name, read_arrays(folder / wanted.base))
        missing = wanted.deltas[len(applied or []) if continues else 0 :]
        deltas = [read_arrays(folder / file) for file in missing]
        if wanted.ratings != (held and held.ratings):
            self.ratings = read_arrays(folder / wanted.ratings) if wanted.ratings else {}

        changed = [np.arange(0 if continues else wanted.items)]
        for delta in deltas:
            for table, rows in under("rows/", delta).items():
                model[table][rows] = delta[table]
                if model[table].dtype == NEIGHBOUR and table != "trending":
                    changed.append(rows[rows < wanted.items])
        model.name, model.events = name, wanted.events
        self.model, self.manifest = model, wanted
        return np.unique(np.concatenate(changed))
