"""Curves for TensorBoard's PR Curves tab, and headline figures for its scalars."""

import secrets
import struct
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from evalkit import rates
from evalkit.errors import SettingsError
from evalkit.runs.entries import Counts, Entry
from evalkit.runs.history import History

_SCALARS = {"pr_curve": ("max_f1", "recommended_confidence"), "oks": ("oks", "oks_per_target")}


def require_writer() -> None:
    if find_spec("tensorboardX") is None:
        raise SettingsError(
            "--tensorboard needs the tensorboardX package. Install evalkit's `tensorboard` extra, "
            "or run `pip install tensorboardX`."
        )


def event_file(history: History, folder: Path) -> dict[Path, bytes]:
    """Give a new event file for `folder`, which TensorBoard shows as one run."""
    require_writer()
    from tensorboardX.proto.event_pb2 import Event

    now = time.time()
    events = [
        Event(wall_time=now if entry.time is None else entry.time, step=entry.step or 0, summary=summary)
        for (_, section), entries in history.series().items()
        for entry in entries
        for summary in _summaries(entry, section)
    ]
    events = [Event(wall_time=now, file_version="brain.Event:2"), *sorted(events, key=lambda event: event.step)]
    # TensorBoard reads a folder's files in the order of their names.
    name = f"events.out.tfevents.{now:.6f}.evalkit.{secrets.token_hex(4)}"
    return {folder / name: b"".join(_record(event.SerializeToString()) for event in events)}


def _summaries(entry: Entry, section: str) -> Iterator[Any]:
    from tensorboardX.proto.summary_pb2 import Summary

    if section in ("curve", "pr_curve"):
        yield from (_curve_summary(key, counts) for key, counts in entry.curves() if counts.positives)
    for name in _SCALARS.get(section, ()):
        if (value := getattr(getattr(entry, section), name)) is not None:
            yield Summary(value=[Summary.Value(tag=f"{entry.key}:{name}", simple_value=value)])


def _curve_summary(key: str, counts: Counts) -> Any:
    from tensorboardX.proto.plugin_pr_curve_pb2 import PrCurvePluginData
    from tensorboardX.summary import pr_curve_raw

    grid = counts.thresholds
    if not np.allclose(grid, np.linspace(0, 1, len(grid)), rtol=0, atol=1e-6):
        raise SettingsError(
            f"{key}: TensorBoard labels a curve's points as evenly spaced from 0 to 1, and these {len(grid):,} from "
            f"{grid[0]:g} to {grid[-1]:g} are not. Leave out --confidence-thresholds, --min-confidence and "
            "--max-confidence, or --tensorboard."
        )
    tp, fp = np.array(counts.tp), np.array(counts.fp)
    tn = counts.tn or np.zeros_like(fp)
    summary = pr_curve_raw(key, tp, fp, tn, counts.fn, rates.precision(tp, fp), rates.recall(tp, counts.positives))
    # tensorboardX keeps every point, but never states more than 127.
    summary.value[0].metadata.plugin_data.content = PrCurvePluginData(num_thresholds=len(grid)).SerializeToString()
    return summary


def _record(event: bytes) -> bytes:
    """Frame an event in memory: tensorboardX's own writer could leave half a file."""
    from tensorboardX.record_writer import masked_crc32c

    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (struct.pack("<Q", len(event)), event))
