"""Keep the resident memory flat while a memory-mapped file is read."""

import ctypes
import mmap
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numpy.lib.array_utils import byte_bounds

from evalkit.dumps.arrays import is_tensor

_MAPPINGS = Path("/proc/self/smaps")
_UNTOUCHED = r"^([0-9a-f]+)-([0-9a-f]+) \S+ \S+ \S+ {inode} +(.*)\n(?:[A-Z].*\n)*?Anonymous: +0 kB"
_POPULATE_READ = 22


@dataclass(frozen=True)
class MappedFile:
    """The address ranges at which the kernel says that a file is mapped, with no page changed.

    Dropping such pages is harmless, since they come back from the file. Dropping any others would zero them.
    """

    ranges: tuple[tuple[int, int], ...] = ()

    @classmethod
    def find(cls, path: str, values: Any) -> "MappedFile":
        """Find the mappings of `path` that `values` lie in, and which therefore last as long as they do."""
        if not _MAPPINGS.exists():
            return cls()
        file = Path(path).resolve()
        listed = _MAPPINGS.read_text(errors="surrogateescape")
        found = re.findall(_UNTOUCHED.format(inode=file.stat().st_ino), listed, re.MULTILINE)
        ranges = [(int(start, 16), int(end, 16)) for start, end, name in found if name == str(file)]
        starts = [start for start, _ in _bounds(values)]
        return cls(tuple((start, end) for start, end in ranges if any(start <= at < end for at in starts)))

    def load(self, values: Any) -> None:
        """Map all pages in one call, which is cheaper than a fault every few pages."""
        self._advise(values, _POPULATE_READ)

    def release(self, values: Any) -> None:
        if self.ranges:
            self._advise(values, mmap.MADV_DONTNEED)

    def _advise(self, values: Any, advice: int) -> None:
        for start, end in self.ranges:
            for first, last in _bounds(values):
                if start <= first < last <= end:
                    page = first - first % mmap.PAGESIZE
                    _libc().madvise(ctypes.c_void_p(page), ctypes.c_size_t(last - page), advice)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _bounds(values: Any) -> list[tuple[int, int]]:
    if isinstance(values, list | tuple):
        return [bounds for item in values if not isinstance(item, int | float) for bounds in _bounds(item)]
    if is_tensor(values) and str(values.layout) == "torch.strided" and not values.is_nested:
        reach = sum((size - 1) * stride for size, stride in zip(values.shape, values.stride(), strict=True)) + 1
        return [(values.data_ptr(), values.data_ptr() + reach * values.element_size())]
    return [byte_bounds(values)] if hasattr(values, "__array_interface__") else []
