"""The one way from a raw batch, whether from a file or from the API, to checked chunks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from evalkit import limits
from evalkit.data import Candidates, Chunk, Header, Images, Needs, Targets
from evalkit.dumps import facts as dump_facts
from evalkit.dumps import finished
from evalkit.dumps.coco import CocoFile
from evalkit.dumps.coco_join import CocoJoin, with_class_count
from evalkit.dumps.examples import read_examples
from evalkit.dumps.facts import ROWS, Facts, RawBatch, facts_of, merge_facts, per_image
from evalkit.dumps.header import make_header
from evalkit.dumps.images import read_images
from evalkit.dumps.layouts import LAYOUTS
from evalkit.dumps.poses import read_poses
from evalkit.dumps.rows import blocks_of, raw_rows
from evalkit.dumps.select import Selector
from evalkit.dumps.targets import no_targets, read_targets
from evalkit.errors import DumpError
from evalkit.options import Options

PER_IMAGE_KEYS = (ROWS, "pred_boxes", "predictions", "keypoints", "targets", "labels", "weights")


def image_count(raw: RawBatch, place: str) -> int:
    counts = {key: len(per_image(raw[key], key, place)) for key in PER_IMAGE_KEYS if key in raw}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{key}: {count}" for key, count in counts.items())
        hint = " A table of target boxes goes under target_boundingbox." * hasattr(raw.get("targets"), "shape")
        raise DumpError(f"{place}: the numbers of images differ ({listed}).{hint}")
    count = max(counts.values(), default=0)
    limits.check_limit(count, limits.MAX_IMAGES_PER_BATCH, "images in one batch", place)
    return count


def gather_facts(samples: Iterable[tuple[str, list[RawBatch]]], options: Options) -> Facts:
    """Read samples until they show all that the header needs."""
    facts: Facts = {}
    highest = 0
    for place, batches in samples:
        for raw in batches:
            image_count(raw, place)
            facts = merge_facts(facts, facts_of(raw, options, place, facts), place)
        if not facts:
            continue
        if not facts["content"] or dump_facts.is_complete(facts, options):
            break
        if dump_facts.class_count_is_open(facts, options):
            highest = max([highest, *(dump_facts.highest_class(raw, options, place, facts) for raw in batches)])
    return facts and facts | {"highest class": highest}


@dataclass(frozen=True)
class Decoder:
    """All that a worker needs to know in order to read any part of one dump."""

    own_header: Header  # as the dump's files give it
    options: Options
    facts: Facts
    coco: CocoJoin | None = None

    @classmethod
    def of(
        cls, found: Facts | Header, options: Options, place: str, coco: CocoFile | None, one_file: bool
    ) -> "Decoder":
        """Start from the facts of raw batches, or from the header that a file states."""
        if isinstance(found, Header):
            header, facts = found, {}
        else:
            facts = found if coco is None else with_class_count(found, coco, options)
            header = make_header(facts, options, place)
        return cls(header, options, facts, CocoJoin(coco, header, options, by_position=one_file) if coco else None)

    @property
    def header(self) -> Header:
        return self.own_header if self.coco is None else self.coco.header

    @cached_property
    def selector(self) -> Selector:
        layout = LAYOUTS[self.own_header.layout]
        logits = bool(self.options.logits) if layout.activation is None else layout.activation == "sigmoid"
        # Ultralytics has keypoints of two values and of three, so its width alone leaves two class counts open.
        is_guess = layout.channels_first and not dump_facts.states_class_count(self.facts, self.options)
        normalized = bool(self.options.normalized_boxes or layout.normalized)
        return Selector(self.own_header, logits, normalized, is_guess and self.own_header.has_candidate_keypoints)

    def batch(self, raw: RawBatch, source: str, first_image: int) -> "Batch":
        facts = merge_facts(self.facts, facts_of(raw, self.options, source, self.facts), source)
        if len(facts) == len(self.facts):
            return Batch(raw, self, source, first_image)
        header = make_header(facts, self.options, source)
        if replace(header, row_width=self.own_header.row_width) != self.own_header:  # empty batches show no width
            raise DumpError(
                f"{source}: this part has {', '.join(name for name in facts if name not in self.facts)}, "
                "which the start of the dump lacks. Give every shard the same keys."
            )
        return Batch(raw, replace(self, own_header=header, facts=facts), source, first_image)

    def with_targets(self, chunk: Chunk) -> Chunk:
        return chunk if self.coco is None else self.coco.attach(chunk)


class Batch:
    """One raw batch, from which threads cut chunks. Its small parts are checked once, its rows chunk by chunk."""

    def __init__(self, raw: RawBatch, decoder: Decoder, source: str, first_image: int) -> None:
        self.raw, self.decoder, self.header = raw, decoder, decoder.own_header
        options = decoder.options
        has_normalised_targets = (
            self.header.has_targets and not self.header.is_classifier and "pixels" not in self.header.target_format
        )
        needs_size = decoder.selector.normalized or (has_normalised_targets and decoder.coco is None)
        needs_size |= not self.header.finished and self.header.has_candidates
        self.images = read_images(
            finished.with_image_keys(raw), image_count(raw, source), source, first_image, options, needs_size
        )

    @cached_property
    def targets(self) -> Targets:
        if self.decoder.coco is not None:
            return no_targets(len(self.images))
        if "targets" in self.raw:
            return finished.read_targets(self.raw["targets"], self.images, self.header, self.decoder.options)
        return read_targets(self.raw, self.images, self.header, self.decoder.options)

    def check_empty(self) -> None:
        """Refuse targets in a batch without images, from which no chunk is ever cut."""
        read_targets(self.raw, self.images, self.header, self.decoder.options)

    def chunk(self, start: int, stop: int, needs: Needs) -> Chunk:
        is_whole = stop - start == len(self.images)
        images = self.images if is_whole else self.images.take(slice(start, stop))
        if self.header.is_classifier:
            examples = read_examples(
                self.raw, slice(start, stop), images, self.header.n_classes, self.decoder.selector.logits
            )
            return Chunk(images, no_targets(len(images)), examples=examples)
        candidates = poses = None
        if needs.floor is not None and self.header.has_candidates:
            candidates = self._candidates(slice(start, stop), images, needs)
        if needs.poses and self.header.has_poses:
            items = self.raw["keypoints"][start:stop]
            poses = read_poses(items, images, self.header.n_keypoints, self.decoder.selector.normalized)
        targets = self.targets if is_whole else self.targets.between(start, stop)
        return self.decoder.with_targets(Chunk(images, targets, candidates, poses, self.header.finished))

    def _candidates(self, part: slice, images: Images, needs: Needs) -> Candidates:
        selector = self.decoder.selector
        if "predictions" in self.raw:
            blocks: Any = [(finished.read_rows(self.raw["predictions"][part], images, self.header), images)]
        else:
            blocks = blocks_of(raw_rows(self.raw, self.header, images.source)[part], images, selector, needs.floor or 0)
        return Candidates.join([selector.candidates(rows, block_images, needs) for rows, block_images in blocks])
