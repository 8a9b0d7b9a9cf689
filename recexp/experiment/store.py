"""An experiment's folder. Every file in it is written atomically, by one run at a time."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from recexp.core.errors import InputError
from recexp.core.files import PARTIAL_SUFFIX, DamagedFileError, read_archive, write_archive, write_text
from recexp.experiment.record import Outcome, Record

FORMAT = 1
KIND = "recexp results"
MANIFEST, RESULTS, SUMMARY = "manifest.json", "results.csv", "summary.csv"
LEARNING_CURVES, SWEEP_FIGURE = "learning_curves.png", "error_and_time_vs_{}.png"
_OWN_NAMES = (MANIFEST, RESULTS, SUMMARY, LEARNING_CURVES, SWEEP_FIGURE.format("*"), "trials", "folds")
_LOCK = ".recexp-lock"


@dataclass(frozen=True)
class Store:
    folder: Path

    def manifest(self) -> dict[str, Any] | None:
        """None if the folder has no manifest of ours."""
        try:
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
            return None
        if manifest["format"] > FORMAT:
            raise InputError(
                f"{self.folder}: written in format {manifest['format']} by a newer recexp. Upgrade recexp."
            )
        return manifest

    def write_manifest(self, content: Mapping[str, Any]) -> None:
        manifest = {"kind": KIND, "format": FORMAT, **content}
        write_text(self.folder / MANIFEST, json.dumps(manifest, indent=1, ensure_ascii=False) + "\n")

    def check_owner(self, name: str, spec_file: Path | None) -> None:
        """Refuse a folder that another experiment or program wrote. `spec_file` is what gave the name."""
        fix = "Choose another folder with --out, or another `name`."
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. {fix}")
        owner = self.manifest() or self._owner_by_trials()
        if owner is None:
            for taken in (path for pattern in _OWN_NAMES for path in self.folder.glob(pattern)):
                raise InputError(f"{self.folder} holds {taken.name}, which is not recexp's to overwrite. {fix}")
        elif owner["name"] != name:
            raise InputError(f"{self.folder} holds the results of another experiment, {owner['name']!r}. {fix}")
        elif spec_file and owner.get("spec_file"):
            other = (self.folder.resolve() / owner["spec_file"]).resolve()
            if other.is_file() and other.read_bytes() != spec_file.read_bytes():
                raise InputError(f"{self.folder} holds the results of another experiment, {other}. {fix}")

    def _owner_by_trials(self) -> dict[str, Any] | None:
        """With a damaged manifest, the trials still say whose folder it is."""
        for path in self.folder.glob("trials/*.npz"):
            if (stored := self._read(path)) and "experiment" in stored[0]:
                return {"name": stored[0]["experiment"]}
        return None

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """SQLite serves as a portable file lock, which the system releases however the process ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            connection = sqlite3.connect(self.folder / _LOCK, timeout=0, isolation_level=None)
        except sqlite3.Error as error:
            raise InputError(f"cannot write to {self.folder}. Choose another folder with --out.") from error
        with closing(connection):
            if not self._try_lock(connection):
                on_wait()
                while not self._try_lock(connection):
                    time.sleep(0.1)
            for folder in (self.folder, self.folder / "trials", self.folder / "folds"):
                for left_by_a_kill in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    left_by_a_kill.unlink()
            yield

    def _try_lock(self, connection: sqlite3.Connection) -> bool:
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise InputError(f"cannot lock {self.folder / _LOCK}: {error}. Delete it, or use --out.") from error
            return False
        return True

    def save(self, outcome: Outcome, about: Mapping[str, Any]) -> None:
        """`about` says what the trial was, so that its file can be understood alone."""
        header = {**about, "record": vars(outcome.record)}
        write_archive(self.folder / "trials" / f"{outcome.trial_id}.npz", header, outcome.predictions)

    def load(self, trial_id: str) -> Outcome | None:
        """None for a trial that is missing or damaged."""
        stored = self._read(self.folder / "trials" / f"{trial_id}.npz")
        return Outcome(trial_id, Record(**stored[0]["record"]), stored[1]) if stored else None

    def save_fold_file(self, name: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        write_archive(self.folder / "folds" / f"{name}.npz", header, arrays)

    def fold_file(self, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        """A fold's test rows by its digest, or the ids by the data's digest."""
        return self._read(self.folder / "folds" / f"{name}.npz")

    @staticmethod
    def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        try:
            return read_archive(path)
        except DamagedFileError:
            return None
