"""`.npz` files with the keys of a dump, and bare `.npy` files of candidates."""

import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from evalkit.data import Array
from evalkit.dumps.batches import BatchShard
from evalkit.dumps.facts import ROWS, RawBatch, known_keys
from evalkit.errors import DumpError

_WORTH_MAPPING = 64 * 2**20
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member: the lengths of its name and its extra field


def _without_unit_axis(rows: Array) -> Array:
    """Accept outputs of batch size 1 that were stacked instead of concatenated."""
    return rows[:, 0] if rows.ndim == 4 and rows.shape[1] == 1 else rows


class NpyShard(BatchShard):
    kind = "a .npy file"

    def load(self) -> list[RawBatch]:
        rows = _without_unit_axis(np.load(self.source.path, mmap_mode="c", allow_pickle=False))
        # A file of one image is named after it, which is all that a COCO file can be joined on.
        ids = {"image_ids": [Path(self.source.path).stem]} if rows.shape[:1] == (1,) else {}
        return [{ROWS: rows, **ids}]


class NpzShard(BatchShard):
    kind = "a .npz file"

    def load(self) -> list[RawBatch]:
        with self.source.open() as file, np.load(file, allow_pickle=False) as archive:
            raw = {key: self._member(archive, key) for key in known_keys(dict.fromkeys(archive.files, True))}
        if ROWS in raw:
            raw[ROWS] = _without_unit_axis(raw[ROWS])
        return [raw]

    def _member(self, archive: Any, key: str) -> Array:
        info = archive.zip.getinfo(f"{key}.npy")
        try:
            if info.compress_type == zipfile.ZIP_STORED and info.file_size >= _WORTH_MAPPING:
                return self._map(info)
            return archive[key]
        except ValueError as error:
            if "bject" not in str(error):
                raise
            raise DumpError(
                f"{self.source.name}: {key} holds Python objects, which are never loaded. "
                "Save an array of numbers or text, and pad uneven images with rows of zeros."
            ) from None

    def _map(self, info: zipfile.ZipInfo) -> Array:
        """Map an uncompressed member, which `np.load` would read whole."""
        with self.source.open() as file:
            file.seek(info.header_offset)
            file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            shape, is_fortran, dtype = read(file)
            if dtype.hasobject:
                raise ValueError("Object arrays cannot be mapped")
            return np.memmap(self.source.path, dtype, "c", file.tell(), shape, "F" if is_fortran else "C")
