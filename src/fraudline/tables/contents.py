"""A file's contents: unpacked, and for text, as UTF-8."""

import bz2
import codecs
import gzip
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fraudline.errors import InputError

MAX_UNPACKED_BYTES = 8 * 2**30
_BLOCK_BYTES = 2**24

# What exports are saved in. Offered every code page, the library takes a few accents for a rare one.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp932", "cp949", "gb18030"]


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(files) != 1:
            raise InputError(
                f"{path} holds {len(files)} files. Unpack it, and name one file or their folder."
            )
        return archive.open(files[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def read_bytes(path: Path) -> bytes:
    unpack = UNPACKERS.get(path.suffix.lower())
    if unpack is None:
        return path.read_bytes()
    blocks = []
    try:
        with unpack(path) as stream:
            while block := stream.read(_BLOCK_BYTES):
                blocks.append(block)
                if len(blocks) * _BLOCK_BYTES > MAX_UNPACKED_BYTES:
                    limit = f"{MAX_UNPACKED_BYTES / 2**30:g} GiB"
                    raise InputError(f"{path} unpacks to over {limit}, the limit. Save it as Parquet.")
    except (EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack {path}, which may be cut off or damaged: {error}.") from error
    return b"".join(blocks)


def as_utf8(data: bytes, encoding: str | None, source: str) -> bytes:
    if encoding is None and data.isascii():
        return data
    if encoding is None:
        from charset_normalizer import from_bytes

        matches = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=math.inf)
        if not matches:
            raise InputError(f"{source} is not text in a common encoding. Name its encoding with --encoding.")
        # Its ranking is made for prose, and can put a code page before UTF-8 for a table of place names.
        encoding = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset).encoding
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise InputError(f"'{encoding}' is not an encoding. Examples are utf-8, cp1252 and utf-16.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"Line {line} of {source} is not {encoding} text. Check --encoding.") from None
