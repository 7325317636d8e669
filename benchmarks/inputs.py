"""The runs that are benchmarked, and their files, made on first use and kept in `.bench/`."""

import runpy
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torchvision.ops import nms

import evalkit
from benchmarks import simulator
from benchmarks.jobs import MAX_DETECTIONS, NMS_IOU, OKS_FLOOR
from benchmarks.measure import ROOT

CACHE = ROOT / ".bench"
REAL_RUNS = ROOT.parent / "shared" / "real" / "expand.py"
_TARGET_KEYS = ("target_boundingbox", "target_keypoints")
_ID_STRIDE = 10**6  # above every id of one copy, so that copies are distinct images

Dump = dict[str, Any]


@dataclass
class Run:
    """A dense dump of NumPy arrays. Its files chain `copies` of it, under distinct image ids."""

    name: str
    load: Callable[[], Dump]

    @classmethod
    def simulated(cls, name: str, scenario: simulator.Scenario) -> "Run":
        return cls(name, partial(simulator.simulate, scenario))

    @cached_property
    def dump(self) -> Dump:
        dump = self.load()
        return {"n_classes": len(dump.get("class_names", ()))} | dump

    @property
    def n_images(self) -> int:
        return len(self.dump["image_ids"])

    def pt(self, copies: int = 1) -> Path:
        return self._file(copies, "pt", lambda path: save_pt(self._chained(copies), path))

    def finished_poses(self) -> Path:
        """A `.pt` of the poses that NMS keeps, in place of the candidates."""
        return self._file(1, "finished.pt", lambda path: save_pt(_after_nms(self.dump), path))

    def compact(self, copies: int = 1) -> Path:
        # evalkit's own writer makes this file, so it goes stale when the writer changes.
        written_by = (ROOT / "evalkit" / "dumps").glob("*.py")
        not_before = max(source.stat().st_mtime for source in written_by)
        return self._file(copies, "compact.parquet", partial(self._save_compact, copies), not_before)

    def plain(self, copies: int = 1) -> Path:
        return self._file(copies, "plain.parquet", partial(self._save_plain, copies, 16))

    def plain_in_one_group(self, copies: int = 1) -> Path:
        return self._file(copies, "one_group.parquet", partial(self._save_plain, copies, None))

    def _file(self, copies: int, suffix: str, write: Callable[[Path], None], not_before: float = 0) -> Path:
        path = CACHE / f"{self.name}{f'_x{copies}' if copies > 1 else ''}.{suffix}"
        if not path.exists() or path.stat().st_mtime < not_before:
            print(f"Writing {path.relative_to(ROOT)}", file=sys.stderr)
            CACHE.mkdir(exist_ok=True)
            unfinished = path.with_name(f"unfinished.{path.name}")
            write(unfinished)
            unfinished.replace(path)
        return path

    def _ids(self, copies: int) -> Iterator[list[int]]:
        return ([image_id + copy * _ID_STRIDE for image_id in self.dump["image_ids"]] for copy in range(copies))

    def _chained(self, copies: int) -> Dump:
        dump = {k: np.concatenate([v] * copies) if isinstance(v, np.ndarray) else v for k, v in self.dump.items()}
        for key in dump.keys() & _TARGET_KEYS:
            dump[key][:, 0] += np.repeat(np.arange(copies) * self.n_images, len(self.dump[key]))
        return dump | {"image_ids": [image_id for ids in self._ids(copies) for image_id in ids]}

    def _save_compact(self, copies: int, path: Path) -> None:
        save_compact([self.dump | {"image_ids": ids} for ids in self._ids(copies)], path)

    def _save_plain(self, copies: int, images_per_group: int | None, path: Path) -> None:
        one_copy = _plain_table(self.dump)
        table = pa.concat_tables(one_copy.append_column("image_id", [ids]) for ids in self._ids(copies))
        pq.write_table(table, path, row_group_size=images_per_group or len(table))


class HeadlineRuns(NamedTuple):
    detector: Run
    pose: Run


def headline_runs(*, simulated: bool = False) -> HeadlineRuns:
    """Real model outputs where they lie beside the checkout, and otherwise simulated ones of the same density."""
    if simulated or not REAL_RUNS.exists():
        return HeadlineRuns(
            Run.simulated("simulated_detector", simulator.DETECTOR), Run.simulated("simulated_pose", simulator.POSE)
        )
    load = runpy.run_path(str(REAL_RUNS))["load"]
    return HeadlineRuns(*(Run(name, partial(load, name)) for name in ("yolox_nano", "yolo11n_pose")))


def save_pt(dump: Dump, path: Path) -> None:
    def as_tensors(value: Any) -> Any:
        if isinstance(value, list) and isinstance(value[0], np.ndarray):
            return list(torch.from_numpy(np.concatenate(value)).split([len(rows) for rows in value]))
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

    torch.save({key: as_tensors(value) for key, value in dump.items()}, path)


def save_compact(batches: list[Dump], path: Path) -> None:
    head = {key: batches[0][key] for key in batches[0].keys() & {"n_classes", "class_names", "original_in_shape"}}
    with evalkit.DumpWriter(path, **head) as writer:
        for batch in batches:
            writer.add(**{key: value for key, value in batch.items() if key not in head})


def _after_nms(dump: Dump) -> Dump:
    """Finish the poses of a one-class head."""
    poses = []
    for rows in torch.from_numpy(dump["detections_pre_nms"]):
        rows = rows[rows[:, 5] >= OKS_FLOOR]
        kept = nms(rows[:, :4], rows[:, 5], NMS_IOU)[:MAX_DETECTIONS]
        poses.append(rows[kept, 6:].unflatten(1, (-1, 3)).numpy())
    return {key: value for key, value in dump.items() if key != "detections_pre_nms"} | {"keypoints": poses}


def _plain_table(dump: Dump) -> pa.Table:
    """One row an image, without ids."""
    dense = dump["detections_pre_nms"]
    n_images, n_anchors, width = dense.shape
    columns = {"detections_pre_nms": _matrices(dense.reshape(-1, width), np.arange(n_images + 1) * n_anchors)}
    for key in dump.keys() & _TARGET_KEYS:
        rows = dump[key][np.argsort(dump[key][:, 0], kind="stable")]
        columns[key] = _matrices(rows[:, 1:], np.searchsorted(rows[:, 0], np.arange(n_images + 1)))
    for key in dump.keys() & {"n_classes", "class_names", "original_in_shape"}:
        columns[key] = [dump[key]] * n_images
    return pa.table(dict(sorted(columns.items())))


def _matrices(rows: simulator.Floats, image_starts: simulator.Ints) -> pa.Array:
    row_starts = np.arange(len(rows) + 1) * rows.shape[1]
    return pa.ListArray.from_arrays(image_starts, pa.ListArray.from_arrays(row_starts, rows.ravel()))
