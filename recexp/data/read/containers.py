"""Get a table's text, or its frame, out of the file that holds it."""

import codecs
import gzip
import zipfile
import zlib
from pathlib import Path

import pandas as pd

from recexp.core.errors import InputError, import_extra

MAX_BYTES = 4 << 30
_SMALL_BYTES = 1 << 27


def open_table(path: Path, encoding: str, member: str | None) -> bytes | pd.DataFrame:
    """A frame for Parquet; for everything else, delimited text in UTF-8."""
    suffix = path.suffix.lower()
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}. Check the path.")
    if suffix in (".parquet", ".pq", ".xlsx"):
        return _open_binary_table(path, member)
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
                info = archive.getinfo(_pick(path, names, member))
                _check_size(path, info.file_size)
                raw = archive.read(info)
        elif suffix == ".gz":
            raw = _gunzipped(path)
        else:
            _check_size(path, path.stat().st_size)
            raw = path.read_bytes()
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {error}. Check the file, or get a fresh copy.") from error
    return _to_utf8(path, raw, encoding)


def _gunzipped(path: Path) -> bytes:
    """Its stated size cannot be trusted, so a large one is measured before any of it is kept."""
    with gzip.open(path) as stream:
        if len(raw := stream.read(_SMALL_BYTES)) == _SMALL_BYTES:
            _check_size(path, stream.seek(MAX_BYTES + 1))
            stream.seek(0)
            raw = stream.read()
    _check_size(path, len(raw))
    return raw


def _to_utf8(path: Path, raw: bytes, encoding: str) -> bytes:
    fix = "Save the file as UTF-8, or set `encoding`, such as cp1252 or utf-16."
    try:
        text = raw.decode(encoding)
        data = (raw if encoding == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)
    except LookupError as error:
        raise InputError(f"{path}: there is no encoding {encoding!r}. {fix}") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not {encoding} text. {fix}") from error
    if (at := data.find(b"\0")) >= 0:  # pandas would silently end the field there
        line = data.count(b"\n", 0, at) + 1
        raise InputError(f"{path}, line {line}: holds a NUL character. Remove it. {fix}")
    return data


def _open_binary_table(path: Path, sheet: str | None) -> bytes | pd.DataFrame:
    is_workbook = path.suffix.lower() == ".xlsx"
    import_extra(*(("openpyxl", "xlsx") if is_workbook else ("pyarrow", "parquet")), f"Reading {path.name}")
    _check_size(path, path.stat().st_size)
    try:
        if not is_workbook:
            return pd.read_parquet(path)
        sheets = pd.read_excel(path, sheet_name=sheet, header=None, dtype=object, keep_default_na=False)
    except Exception as error:  # neither library has one error type for a damaged file
        raise InputError(f"{path}: cannot be read: {error}. Check the file, or save it again.") from error
    if sheet is None:
        sheets = sheets[_pick(path, [name for name in sheets if min(sheets[name].shape) > 1] or list(sheets), None)]
    return sheets.to_csv(header=False, index=False, sep="\t").encode()


def _pick(path: Path, names: list[str], member: str | None) -> str:
    if member in names or (member is None and len(names) == 1):
        return member or names[0]
    raise InputError(f"{path}: set `member` to the one that has the table: {', '.join(names[:20])}.")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB. Use a sample of it.")
