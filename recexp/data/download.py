"""Fetch a file of a known digest from the first of its sources that has it."""

import hashlib
import io
import time
from collections.abc import Callable, Sequence
from urllib.parse import urlsplit

_ROUNDS = 3
_PAUSE_SECONDS = 1.0  # doubled after each round
_STALL_SECONDS = 15
_MOST_BYTES = 1 << 28


def _show_nothing(done: int, total: int | None) -> None:
    pass


# Told the bytes so far, and the total where it is known; a total of 0 ends the download. The CLI sets it.
show_progress: Callable[[int, int | None], None] = _show_nothing


class DownloadError(Exception):
    pass


class _Received(io.BytesIO):
    """Both the file that pooch writes, and its progress bar."""

    total = 0

    def update(self, _: int) -> None:
        if self.tell() > _MOST_BYTES:
            raise DownloadError("it is far larger than the dataset")
        show_progress(self.tell(), self.total or None)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass


def has_digest(content: bytes, checksum: str) -> bool:
    method, expected = checksum.split(":")
    return hashlib.new(method, content, usedforsecurity=False).hexdigest() == expected


def download(urls: Sequence[str], checksum: str) -> bytes:
    """Certificates are always verified, though the digest alone would expose a forgery."""
    import pooch

    causes = {}
    for attempt in range(_ROUNDS):
        time.sleep(_PAUSE_SECONDS * (2**attempt // 2))
        for url in urls:
            received = _Received()
            try:
                pooch.HTTPDownloader(received, chunk_size=1 << 16, timeout=_STALL_SECONDS)(url, received, None)
                if has_digest(received.getvalue(), checksum):
                    return received.getvalue()
                causes[url] = "its checksum is wrong"
            except (OSError, DownloadError) as error:
                causes[url] = _root_cause(error)
            finally:
                show_progress(0, 0)
    raise DownloadError("; ".join(f"{urlsplit(url).netloc}: {cause}" for url, cause in causes.items()))


def _root_cause(error: BaseException) -> str:
    """requests wraps an expired certificate or an unknown host in three layers of its own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error).split(" for url")[0] or type(error).__name__
