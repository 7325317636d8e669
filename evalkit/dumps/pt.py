"""`.pt` files, opened so that nothing in them can run."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from threading import Lock
from typing import Any

import numpy as np
import torch

from evalkit.dumps.batches import BatchShard
from evalkit.dumps.facts import RawBatch, known_keys
from evalkit.errors import DumpError

_WORTH_MAPPING = 2**20
_LOADING = Lock()  # torch keeps its allow-list in a global


def _numpy_globals() -> list[Any]:
    """List what rebuilds NumPy arrays and scalars. The object dtype stays off it."""
    rebuilders = (np.empty(0).__reduce__()[0], np.float32(0).__reduce__()[0])
    named = [
        (function, f"{module}.multiarray.{function.__name__}")  # type: ignore[union-attr]
        for function in rebuilders
        for module in ("numpy.core", "numpy._core")
    ]
    return [*named, np.ndarray, np.dtype, bytes, *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"}]


def _torchvision_globals() -> list[Any]:
    from torchvision import tv_tensors

    return [tv_tensors.BoundingBoxes, tv_tensors.BoundingBoxFormat, tv_tensors.KeyPoints, tv_tensors.Mask]


def _is_dense(value: Any) -> bool:
    if type(value) in (str, int, float):
        return True
    if isinstance(value, torch.Tensor):
        return value.layout == torch.strided and not (value.is_meta or value.is_nested)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return all(map(_is_dense, items))


class TorchShard(BatchShard):
    kind = "a .pt file"

    def load(self) -> list[RawBatch]:
        try:
            loaded = self._unpickle(_numpy_globals())
        except pickle.UnpicklingError as error:
            named = re.search(r"GLOBAL ([\w.]+)|but got <class '([\w.]+)'>", str(error))
            if named is None:
                raise ValueError("it is not a file of tensors from torch.save") from None
            raise DumpError(
                f"{self.source.name}: it names {named[1] or named[2]}, but a dump may hold only tensors, arrays, "
                "numbers, text, lists and dicts, so nothing in it was run. Save the model's outputs, not the model."
            ) from None
        batches = [loaded] if isinstance(loaded, Mapping) else loaded
        if not isinstance(batches, list | tuple) or not all(isinstance(batch, Mapping) for batch in batches):
            raise DumpError(f"{self.source.name}: it must hold a dict, or a list of dicts, with detections_pre_nms.")
        known = [known_keys(batch) for batch in batches]
        if odd := [key for batch in known for key, value in batch.items() if not _is_dense(value)]:
            raise DumpError(f"{self.source.name}: {odd[0]} holds a sparse, nested or meta tensor. Save a dense one.")
        shapes = [batch["original_in_shape"] for batch in known if "original_in_shape" in batch]
        if len(shapes) == 1:  # stated once, for all batches
            known = [{**batch, "original_in_shape": shapes[0]} for batch in known]
        return list(known)

    def _unpickle(self, allowed: list[Any]) -> Any:
        path = self.source.path
        may_map = self.source.size >= _WORTH_MAPPING and zipfile.is_zipfile(path)  # the legacy format cannot be
        try:
            with _LOADING, torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
                return torch.load(path, map_location="cpu", weights_only=True, mmap=may_map)
        except pickle.UnpicklingError as error:
            # Importing torchvision takes seconds, so it waits until a file asks for it.
            if "GLOBAL torchvision.tv_tensors" not in str(error) or _torchvision_globals()[0] in allowed:
                raise
            return self._unpickle(allowed + _torchvision_globals())
