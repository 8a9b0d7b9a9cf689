"""The rule for every file that a user names as an output: replace only what we wrote there for the same purpose.

A CSV has no room to say who wrote it, so a hidden file in its folder lists a fingerprint of each output.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from recexp.core.errors import InputError
from recexp.core.files import atomic_write, check_replaceable, digest, file_digest

WRITTEN = ".recexp-outputs"


class Output:
    """Made before the work, so that a refusal comes early."""

    def __init__(self, path: Path, purpose: str, force: bool, inputs: Iterable[Path | None] = ()) -> None:
        self.path, self.purpose = path, purpose
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file's name.")
        if not path.is_file() or not path.stat().st_size:
            return
        if any(each and each.exists() and path.samefile(each) for each in inputs):
            raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
        if not force and not self.is_ours():
            raise InputError(
                f"{path} exists, and is not {purpose} as recexp wrote it. Choose another name, or add --force."
            )
        check_replaceable(path)

    def is_ours(self) -> bool:
        return self._list.is_file() and self._fingerprint() in self._list.read_bytes()

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        with atomic_write(self.path) as stream:
            yield stream
        self.remember()

    def remember(self) -> None:
        with suppress(OSError):  # without the entry, the next run only asks for --force
            if self.path.is_file() and not self.is_ours():
                with self._list.open("ab") as entries:
                    entries.write(self._fingerprint() + b"\n")

    def write(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    @property
    def _list(self) -> Path:
        return self.path.resolve().with_name(WRITTEN)

    def _fingerprint(self) -> bytes:
        return digest(self.purpose, self.path.resolve().name, file_digest(self.path)).encode()
