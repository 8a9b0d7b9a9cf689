"""An experiment's folder. Every file in it is written atomically, by one run at a time, and checked when read."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout

from recexp.core.errors import InputError
from recexp.core.files import PARTIAL_SUFFIX, DamagedFileError, read_archive, write_archive, write_text
from recexp.core.schema import Array, floats, positions
from recexp.evaluation.popularity import ItemPopularity
from recexp.evaluation.stage import HeldOut
from recexp.experiment import migrations
from recexp.experiment.manifest import FORMAT, KIND, DataFacts, FoldFacts, Manifest
from recexp.experiment.record import Outcome, Record

MANIFEST, RESULTS, SUMMARY = "manifest.json", "results.csv", "summary.csv"
ON_A_DATASET = "on-"  # how the folders inside an experiment's begin
_LOCK = ".recexp-lock"
_ARCHIVE = "[0-9a-f]" * 20 + ".npz"
_COUNTS = ("user_training_ratings", "item_training_ratings", "item_training_users", "history_lengths")
_DAMAGE = (DamagedFileError, ValueError, LookupError, TypeError, AttributeError)


class DamagedManifestError(InputError):
    pass


class TestRows(NamedTuple):
    """A fold's test rows, with the counts that slices and the metrics of popularity need."""

    held_out: HeldOut
    user_training_ratings: np.ndarray
    item_training_ratings: np.ndarray
    history_lengths: np.ndarray  # per user: how many rows the user's list was made from
    is_exact: bool = True  # earlier releases stored each count only as far as 65,535


@dataclass(frozen=True)
class Store:
    folder: Path

    def manifest(self) -> Manifest | None:
        """None if the folder has none of ours. A damaged one, or a lost one beside our trials, is refused."""
        try:
            if (content := self._manifest_content()) is not None:
                if content["format"] == 1:
                    content = migrations.manifest_from_1(content, self.folder)
                if content["format"] <= 2:
                    content = migrations.manifest_from_2(content)
                return Manifest.model_validate(content)
            if any(self._archives()):
                raise DamagedFileError
        except _DAMAGE as error:
            if type(error) is InputError:
                raise
            raise DamagedManifestError(
                f"{self.folder / MANIFEST}: missing or damaged. Run its spec again; the trials are reused."
            ) from error
        return None

    def _manifest_content(self) -> dict[str, Any] | None:
        try:
            content = json.loads((self.folder / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(content, dict) or content.get("kind") != KIND:
            return None
        if isinstance(content.get("format"), int) and content["format"] > FORMAT:
            raise InputError(f"{self.folder}: written in format {content['format']} by a newer recexp. Upgrade recexp.")
        return content

    def _archives(self) -> Iterator[Path]:
        for part in ("trials", "folds"):
            yield from (self.folder / part).glob(_ARCHIVE)

    def usable_manifest(self) -> Manifest | None:
        """For a run, which writes a damaged one anew."""
        try:
            return self.manifest()
        except DamagedManifestError:
            return None

    def write_manifest(self, manifest: Manifest) -> None:
        content = manifest.model_dump() | {"format": FORMAT}
        write_text(self.folder / MANIFEST, json.dumps(content, indent=1, ensure_ascii=False) + "\n")

    def check_owner(self, name: str, spec_file: Path | None) -> None:
        """Refuse a folder that another experiment or program wrote. `spec_file` is what gave the name."""
        fix = "Choose another folder with --out, or another `name`."
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file. {fix}")
        manifest = self.usable_manifest()
        owner = manifest.name if manifest else self._owner_by_remains(name)
        if owner is None:
            for taken in (MANIFEST, RESULTS, SUMMARY, "trials", "folds"):
                if (self.folder / taken).exists():
                    raise InputError(f"{self.folder} holds {taken}, which is not recexp's to overwrite. {fix}")
        elif owner != name:
            raise InputError(f"{self.folder} holds the results of another experiment, {owner!r}. {fix}")
        elif spec_file and manifest and manifest.spec_file:
            other = (self.folder.resolve() / manifest.spec_file).resolve()
            if other.is_file() and other.read_bytes() != spec_file.read_bytes():
                raise InputError(f"{self.folder} holds the results of another experiment, {other}. {fix}")

    def _owner_by_remains(self, default: str) -> str | None:
        """With a damaged manifest, the trials still say whose folder it is."""
        for path in self._archives():
            if (stored := self._read(path)) and "experiment" in stored[0]:
                return stored[0]["experiment"]
        return default if any(self._archives()) or self._manifest_content() else None

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """The system releases the lock however the process ends."""
        lock = FileLock(self.folder / _LOCK)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                on_wait()
                lock.acquire()
        except OSError as error:
            raise InputError(f"cannot write to {self.folder}: {error.strerror}. Choose another with --out.") from error
        try:
            for folder in (self.folder, self.folder / "trials", self.folder / "folds"):
                for left_by_a_kill in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    left_by_a_kill.unlink()
            yield
        finally:
            lock.release()

    def trial_path(self, trial_id: str) -> Path:
        return self.folder / "trials" / f"{trial_id}.npz"

    def fold_path(self, digest: str) -> Path:
        return self.folder / "folds" / f"{digest}.npz"

    def save(self, outcome: Outcome, about: Mapping[str, Any]) -> None:
        """`about` says what the trial was, so that its file can be understood alone."""
        header = {"format": FORMAT, "trial": outcome.trial_id, **about, "record": outcome.record.model_dump()}
        write_archive(self.trial_path(outcome.trial_id), header, outcome.answers)

    def load(self, trial_id: str, about: Mapping[str, Any] | None = None) -> Outcome | None:
        """None for a trial that is missing, damaged, or another one than its name and `about` say."""
        try:
            header, answers = read_archive(self.trial_path(trial_id))
            record = header["record"] if "format" in header else migrations.record_from_1(header["record"])
            outcome = Outcome(trial_id, Record.model_validate(record), answers)
            expected = {"trial": trial_id, **(about or {})}
            if "params" in header and "params" in expected:
                for facts in (header, expected):  # either may come from before the model gained a parameter
                    facts["params"] = migrations.with_added_parameters(header["algorithm"], facts["params"])
        except _DAMAGE:
            return None
        return outcome if all(header.get(key, value) == value for key, value in expected.items()) else None

    def save_ids(self, data_digest: str, user_ids: np.ndarray, item_ids: np.ndarray) -> None:
        write_archive(self.fold_path(data_digest), {"user_ids": user_ids.tolist(), "item_ids": item_ids.tolist()}, {})

    def ids(self, data: DataFacts) -> dict[str, np.ndarray] | None:
        """The users' and the items', if their file is whole."""
        header = (self._read(self.fold_path(data.digest)) or ({},))[0]
        ids = {side: np.array(header.get(f"{side}_ids", ()), object) for side in ("user", "item")}
        return ids if (ids["user"].shape, ids["item"].shape) == ((data.users,), (data.items,)) else None

    def save_test_rows(self, digest: str, rows: TestRows) -> None:
        columns = {name: getattr(rows.held_out, name) for name in ("user", "item", "rating")}
        assert rows.held_out.popularity
        counts = (
            rows.user_training_ratings,
            rows.item_training_ratings,
            rows.held_out.popularity.users,
            rows.history_lengths,
        )
        stored = {name: each.astype(np.int32) for name, each in zip(_COUNTS, counts, strict=True)}
        write_archive(self.fold_path(digest), {}, columns | stored)

    def test_rows(self, data: DataFacts, fold: FoldFacts) -> TestRows | None:
        """None if their file is missing or damaged."""
        arrays = (self._read(self.fold_path(fold.digest)) or ({}, {}))[1]
        is_exact = "item_training_users" in arrays
        if not is_exact:
            arrays = migrations.with_all_counts(arrays)
        sizes = (data.users, data.items, data.items, data.users)
        schema = {
            "user": positions(fold.n_test, data.users),
            "item": positions(fold.n_test, data.items),
            "rating": floats(fold.n_test),
            **{name: Array(np.int32, (size,), -1) for name, size in zip(_COUNTS, sizes, strict=True)},
        }
        if not all(fits(arrays.get(name)) for name, fits in schema.items()):
            return None
        user, item, rating, user_rows, item_rows, item_users, history_lengths = (arrays[name] for name in schema)
        popularity = None
        if is_exact or item_rows.max() < migrations.LARGEST_OLD_COUNT:
            popularity = ItemPopularity(item_users, item_rows, int(np.count_nonzero(user_rows)))
        n_candidates = int(np.count_nonzero(item_rows))
        held_out = HeldOut(user, item, rating, data.users, data.items, n_candidates, fold.scale, popularity)
        return TestRows(held_out, user_rows, item_rows, history_lengths, is_exact)

    @staticmethod
    def _read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        try:
            return read_archive(path)
        except DamagedFileError:
            return None
