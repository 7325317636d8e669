"""The runs that are benchmarked, and their files, made on first use and kept in `.bench/` until it is deleted."""

import runpy
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torchvision.ops import nms

import evalkit
from benchmarks import simulator
from benchmarks.jobs import BATCH_SIZE, CURVE_FLOOR, MAX_DETECTIONS, NMS_IOU, OKS_FLOOR
from benchmarks.measure import ROOT

CACHE = ROOT / ".bench"
REAL_RUNS = ROOT.parent / "shared" / "real" / "expand.py"
_TARGET_KEYS = ("target_boundingbox", "target_keypoints")
ID_STRIDE = 10**6  # above every id of one copy, so that copies are distinct images

COPIES = 24  # of the detector's 206 images, for a run about as long as COCO's validation set
POSE_COPIES = 37  # the same for the pose model's 136

Dump = dict[str, Any]


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """Give the file or folder `name`, which `write` makes if it is not there yet."""
    path = CACHE / name
    if not path.exists():
        print(f"Writing {path.relative_to(ROOT)}", file=sys.stderr)
        CACHE.mkdir(exist_ok=True)
        unfinished = path.with_name(f"unfinished.{name}")
        shutil.rmtree(unfinished, ignore_errors=True)
        write(unfinished)
        unfinished.replace(path)
    return path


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

    def first(self, n_images: int) -> "Run":
        return Run(f"{self.name}_first_{n_images}", lambda: _part(self.dump, 0, n_images))

    def pt(self, copies: int = 1) -> Path:
        return self._file(copies, "pt", lambda path: save_pt(self._chained(copies), path))

    def pt_of_batches(self, copies: int = 1) -> Path:
        def write(path: Path) -> None:
            torch.save([_as_tensors(batch) for batch in self._parts(copies, BATCH_SIZE)], path)

        return self._file(copies, "batches.pt", write)

    def npz(self, copies: int = 1) -> Path:
        return self._file(copies, "npz", lambda path: np.savez(path, **self._chained(copies)))

    def shards(self, copies: int, suffix: Literal["pt", "parquet"]) -> Path:
        """A folder with a file for each image, of the rows that reach the floor. Parquet files are compact."""

        def write(folder: Path) -> None:
            folder.mkdir()
            for index, image in enumerate(self._parts(copies, 1)):
                rows = image["detections_pre_nms"]
                best = rows[0, :, 5 : 5 + image["n_classes"]].max(axis=1)
                image["detections_pre_nms"] = np.ascontiguousarray(rows[:, best >= CURVE_FLOOR])
                if suffix == "pt":
                    save_pt(image, folder / f"{index:05}.pt")
                else:
                    save_compact([image], folder / f"{index:05}.parquet")

        return self._file(copies, f"{suffix}_shards", write)

    def finished_poses(self) -> Path:
        """A `.pt` of the poses that NMS keeps, in place of the candidates."""
        return self._file(1, "finished.pt", lambda path: save_pt(_after_nms(self.dump), path))

    def compact(self, copies: int = 1) -> Path:
        return self._file(copies, "compact.parquet", partial(self._save_compact, copies))

    def plain(self, copies: int = 1) -> Path:
        return self._file(copies, "plain.parquet", partial(self._save_plain, copies, 16))

    def plain_in_one_group(self, copies: int = 1) -> Path:
        return self._file(copies, "one_group.parquet", partial(self._save_plain, copies, None))

    def _file(self, copies: int, suffix: str, write: Callable[[Path], None]) -> Path:
        return cached(f"{self.name}{f'_x{copies}' if copies > 1 else ''}.{suffix}", write)

    def _ids(self, copies: int) -> Iterator[list[int]]:
        return ([image_id + copy * ID_STRIDE for image_id in self.dump["image_ids"]] for copy in range(copies))

    def _parts(self, copies: int, size: int) -> Iterator[Dump]:
        for ids in self._ids(copies):
            for start in range(0, self.n_images, size):
                yield _part(self.dump | {"image_ids": ids}, start, start + size)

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
    twin: Run
    """The detector, slightly worse."""
    is_real: bool


def headline_runs(*, simulated: bool = False) -> HeadlineRuns:
    """Real model outputs where they lie beside the checkout, and otherwise simulated ones of the same density."""
    if simulated or not REAL_RUNS.exists():
        return HeadlineRuns(
            Run.simulated("simulated_detector", simulator.DETECTOR),
            Run.simulated("simulated_pose", simulator.POSE),
            Run.simulated("simulated_twin", replace(simulator.DETECTOR, degradation=0.02)),
            is_real=False,
        )
    load = runpy.run_path(str(REAL_RUNS))["load"]
    names = ("yolox_nano", "yolo11n_pose", "yolox_nano_int8")
    return HeadlineRuns(*(Run(name, partial(load, name)) for name in names), is_real=True)


def save_pt(dump: Dump, path: Path) -> None:
    torch.save(_as_tensors(dump), path)


def _as_tensors(dump: Dump) -> Dump:
    def converted(value: Any) -> Any:
        if isinstance(value, list) and isinstance(value[0], np.ndarray):
            return list(torch.from_numpy(np.concatenate(value)).split([len(rows) for rows in value]))
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

    return {key: converted(value) for key, value in dump.items()}


def _part(dump: Dump, start: int, stop: int) -> Dump:
    """Some of the images, with the batch column starting at 0."""
    per_image = dump.keys() & {"detections_pre_nms", "image_ids", "letterbox"}
    part = dump | {key: dump[key][start:stop] for key in per_image}
    for key in dump.keys() & _TARGET_KEYS:
        part[key] = dump[key][(dump[key][:, 0] >= start) & (dump[key][:, 0] < stop)]
        part[key][:, 0] -= start
    return part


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
