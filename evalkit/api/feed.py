"""Batches handed over in a loop, decoded exactly as the batches of a file are."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalkit.data import Chunk, Header, Needs
from evalkit.dumps.batches import even_parts, image_bytes
from evalkit.dumps.coco import coco_of
from evalkit.dumps.decoder import Batch, Decoder, gather_facts
from evalkit.dumps.device import is_on_device
from evalkit.dumps.facts import DATA_KEYS, STATED_KEYS, Facts, class_count_is_open, stated_facts
from evalkit.dumps.header import head_settings, is_fomo
from evalkit.dumps.images import input_sizes
from evalkit.dumps.shard import DEFAULT_CHUNK_BYTES
from evalkit.errors import SettingsError
from evalkit.options import READING, make_options, names_in, suggestion, worker_count
from evalkit.threads import in_parts

_WORTH_A_THREAD = 3 * 2**20  # bytes; waking a thread costs about as much as reading this
_PER_BATCH_KEYS = frozenset((*DATA_KEYS, *STATED_KEYS))


def batch_keys(detections: Any, targets: Any) -> dict[str, Any]:
    """Name the two positional arguments of a batch: tensors, or torchvision's lists of dicts."""

    def holds_dicts(value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) > 0 and isinstance(value[0], Mapping)

    return {
        "predictions" if holds_dicts(detections) else "detections_pre_nms": detections,
        "targets" if holds_dicts(targets) else "target_boundingbox": targets,
    }


class Feed:
    def __init__(self, name: str, keywords: Mapping[str, Any], option_names: Iterable[str]) -> None:
        """`keywords` are dump keys that hold for every batch, reading options, and any of `option_names`."""
        self.name = name
        given = {key: value for key, value in keywords.items() if value is not None}
        constant = (*STATED_KEYS, "original_in_shape", "letterbox")
        allowed = {*constant, *names_in(READING), "workers", "chunk_bytes", *option_names}
        if unknown := [key for key in given if key not in allowed]:
            raise SettingsError(f"{name} has no parameter {unknown[0]!r}.{suggestion(unknown[0], allowed)}")
        self.options = make_options({key: value for key, value in given.items() if key not in constant})
        self.stated: Facts = stated_facts(given, name)
        self._constants = {key: given[key] for key in constant[-2:] if key in given}
        if "original_in_shape" in given:
            input_sizes(given["original_in_shape"], 1, name)
        self._coco = coco_of(self.options)
        self.workers = worker_count(self.options)
        self.decoder: Decoder | None = None
        self.n_images = 0

    def batch(self, keys: Mapping[str, Any]) -> Batch:
        """Check a batch's keys. The feed does not change until `accept`, so a refused batch leaves no trace."""
        if unknown := [key for key in keys if key not in _PER_BATCH_KEYS]:
            raise SettingsError(
                f"{self.name}: {unknown[0]!r} is not a key of a dump.{suggestion(unknown[0], _PER_BATCH_KEYS)}"
            )
        raw = self._constants | {key: value for key, value in keys.items() if value is not None}
        decoder = self.decoder
        if decoder is None:
            facts = gather_facts([(self.name, [self.stated | raw, raw])], self.options)
            if self._coco is None and class_count_is_open(facts, self.options):
                raise SettingsError(f"{self.name}: this batch cannot show how many classes there are. Pass n_classes.")
            decoder = Decoder.of(facts, self.options, self.name, self._coco, one_file=True)
        return decoder.batch(raw, self.name, self.n_images)

    def accept(self, batch: Batch) -> None:
        self.decoder = batch.decoder
        self.n_images += len(batch.images)

    def chunks(self, batch: Batch, needs: Needs) -> list[Chunk]:
        """Decode the batch, a part of it on each thread. The chunks share no memory with it."""
        count = len(batch.images)
        if count == 0:
            batch.check_empty()
            return []
        size = image_bytes(batch.raw, count) if needs.floor is not None else 1
        per_chunk = (self.options.chunk_bytes or DEFAULT_CHUNK_BYTES) // size

        def decode(start: int, stop: int) -> list[Chunk]:
            return [batch.chunk(start + a, start + b, needs) for a, b in even_parts(stop - start, per_chunk)]

        n_threads = min(self.workers, count * size // _WORTH_A_THREAD)
        if n_threads > 1 and any(map(is_on_device, batch.raw.values())):
            n_threads = 1  # only the caller's thread is on the CUDA stream that made the tensors
        return [chunk for part in in_parts(decode, count, n_threads) for chunk in part]

    def provisional_header(self) -> Header:
        """Give what is known before any batch: enough to check the settings, and to compute on nothing."""
        stated = self.stated
        fomo = is_fomo(stated, self.options)
        names = stated.get("class_names") or range(stated.get("n_classes", 0))
        return Header(
            class_names=tuple(map(str, names)),
            n_keypoints=1 if fomo else stated.get("n_keypoints") or len(stated.get("sigmas", ())),
            has_candidates=True,
            has_candidate_keypoints=True,
            has_targets=True,
            has_target_keypoints=True,
            fomo=fomo,
            **head_settings(stated),
        )
