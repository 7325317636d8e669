"""Writing a compact dump from a validation loop."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from evalkit.api.conversion import storage_floor
from evalkit.api.feed import Feed, batch_keys
from evalkit.api.plan import refuse_classifier
from evalkit.dumps.compact_writer import compact_file, everything_above
from evalkit.dumps.header import unread_columns
from evalkit.errors import EvalkitWarning, SettingsError
from evalkit.metrics.box_order import BoxOrder, BoxOrderState


class DumpWriter:
    """Keeps only the scores from `floor` (default 0.001) up. The file appears when the writer is closed.

    Keywords are keys of the dump format that hold for every batch (`n_classes`, `class_names`,
    `original_in_shape`, `iou_thres`, ...) and reading options (`layout`, `logits`, `target_format`, ...).
    """

    def __init__(self, path: str | Path, *, floor: float | None = None, **keys: Any) -> None:
        if keys.get("targets") is not None or keys.get("drop_duplicates"):
            raise SettingsError("DumpWriter: give targets=COCO.json and drop_duplicates when you evaluate the dump.")
        self._feed = Feed("DumpWriter", {"nms_conf_threshold": floor} | keys, ["nms_conf_threshold"])
        self._box_order = BoxOrderState()
        self._open: ExitStack | None = ExitStack()
        self._append = self._open.enter_context(compact_file(Path(path)))

    def add(self, detections_pre_nms: Any = None, target_boundingbox: Any = None, **keys: Any) -> None:
        """Append one batch. A batch that is refused leaves the dump as it was."""
        if self._open is None:
            raise SettingsError("DumpWriter: the dump is already closed.")
        batch = self._feed.batch(batch_keys(detections_pre_nms, target_boundingbox) | keys)
        refuse_classifier(batch.header, "DumpWriter")
        floor = storage_floor(self._feed.options, batch.header)
        chunks = self._feed.chunks(batch, everything_above(floor))
        box_order = BoxOrder(floor).checked_with(self._box_order, chunks)
        try:
            for chunk in chunks:
                self._append(chunk, replace(batch.header, floor=floor))
        except OSError as error:  # part of the batch may be in the file, so no later `close` may publish it
            self.__exit__(type(error), error, error.__traceback__)
            raise
        if self._feed.decoder is None:
            for text in unread_columns(batch.decoder.facts, self._feed.options, batch.header):
                warnings.warn(text, EvalkitWarning, stacklevel=2)
        self._box_order = box_order
        self._feed.accept(batch)

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """Publish the file or, after an exception, discard it: half a run must not pass for a whole one."""
        stack, self._open = self._open, None
        if stack is not None and kind is not None:
            stack.__exit__(kind, error, trace)
        elif stack is not None:
            with stack:
                BoxOrder(None).compute(self._box_order, [])
