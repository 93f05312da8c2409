"""The container of a detector file: a zip of one JSON manifest, and the arrays and blobs that it points to.

Nothing in it is code. Members are not compressed, so a file never opens to more than its own size.
"""

import io
import json
import zipfile
from os import PathLike
from typing import Any, BinaryIO

import numpy as np

from fraudline.errors import InputError
from fraudline.stored import State
from fraudline.tables.atomic import atomic_path

_MANIFEST = "manifest.json"
# In the manifest, an object with only one of these keys stands for a member.
_ARRAY, _BYTES = "$array", "$bytes"


def write_archive(state: State, path: str | PathLike[str]) -> None:
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:

        def as_member(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, bytes):
                name = f"{len(archive.filelist)}.bin"
                archive.writestr(zipfile.ZipInfo(name), value)
                return {_BYTES: name}
            if not isinstance(value, np.ndarray):
                raise TypeError(f"a {type(value).__name__} cannot be stored")
            name = f"{len(archive.filelist)}.npy"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {_ARRAY: name}

        manifest = json.dumps(state, default=as_member, indent=1)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)


def read_archive(path: str | PathLike[str] | BinaryIO) -> State:
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.filelist):
                raise ValueError("it has compressed members")

            def from_member(value: dict[str, Any]) -> Any:
                if value.keys() == {_ARRAY}:
                    return np.load(io.BytesIO(archive.read(value[_ARRAY])), allow_pickle=False)
                return archive.read(value[_BYTES]) if value.keys() == {_BYTES} else value

            return json.loads(archive.read(_MANIFEST), object_hook=from_member)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, EOFError, RuntimeError, MemoryError) as error:
        raise damaged(path, error) from error


def damaged(path: object, error: Exception) -> InputError:
    return InputError(f"{path} is not a Fraudline detector file, or is damaged or cut off ({error}).")
