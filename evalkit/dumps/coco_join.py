"""Joining a dump to a COCO file: images by id or name, classes to categories, boxes into the network's input."""

from dataclasses import replace
from unicodedata import normalize

import numpy as np

from evalkit import limits
from evalkit.data import Chunk, Float64Array, Header, ImageId, Images, Int32Array, Int64Array, Targets, owners_of
from evalkit.dumps.arrays import first_false, to_float32, whole_number
from evalkit.dumps.coco import AMBIGUOUS, CocoFile, positions_in
from evalkit.dumps.facts import Facts, class_count_is_open, layout_name, states_class_count
from evalkit.dumps.header import distinct_names
from evalkit.dumps.layouts import LAYOUTS
from evalkit.errors import DumpError
from evalkit.geometry import to_corners
from evalkit.options import Options, Resize
from evalkit.settings import class_id


def with_class_count(facts: Facts, coco: CocoFile, options: Options) -> Facts:
    """Let the COCO file say how many classes and keypoints there are, where the dump does not."""
    facts = dict(facts)
    n_keypoints = coco.n_keypoints
    if class_count_is_open(facts, options):
        count = int(_category_numbers(coco).max()) + 1 if options.category_ids else len(_real_categories(coco))
        facts["n_classes"] = max(count, facts["highest class"] + 1) if options.category_ids else count
    elif "row width" in facts and not states_class_count(facts, options):
        room = facts["row width"] - LAYOUTS[layout_name(facts, options)].first_class
        counts = (len(coco.categories), len(_real_categories(coco)))
        fitting = [count for count in counts if room - count in (0, 2 * n_keypoints, 3 * n_keypoints)]
        if fitting or not any("keypoints" in name for name in facts):
            facts["n_classes"] = fitting[0] if fitting else max(room, 1)
    return facts | {"keypoints in the COCO file": n_keypoints} if n_keypoints else facts


def _real_categories(coco: CocoFile) -> range:
    """Leave out an unused first category with the id 0: some tools add one as the parent of all others."""
    has_parent = len(coco.categories) > 1 and str(coco.categories[0].id) == "0" and 0 not in coco.targets.classes
    return range(int(has_parent and coco.categories[0].supercategory == "none"), len(coco.categories))


def _category_numbers(coco: CocoFile) -> Int64Array:
    for category in coco.categories:
        if (number := whole_number(category.id)) is None or not 0 <= number < limits.MAX_CLASSES:
            raise DumpError(f"{coco.source.name}: the category id {category.id!r} cannot be a class (--category-ids).")
    return np.array([int(category.id) for category in coco.categories])


def _spelling(name: str) -> str:
    return normalize("NFC", name).strip().casefold().replace("_", " ")


def letterbox_for(resize: Resize, sizes: Int32Array, original_sizes: Int32Array) -> Float64Array:
    """Work out scale x, scale y, pad x and pad y for each image."""
    scales = (sizes / original_sizes)[:, ::-1]
    if resize != "stretch":
        scales = scales.min(axis=1, keepdims=True).repeat(2, axis=1)
    spare = sizes[:, ::-1] - np.round(original_sizes[:, ::-1] * scales)
    return np.hstack([scales, spare // 2 * (resize == "letterbox")])


def in_input_pixels(targets: Targets, letterbox: Float64Array) -> Targets:
    assert targets.coco_boxes is not None
    fit = letterbox[owners_of(targets.offsets)]
    boxes = to_corners(targets.coco_boxes, "xywh") * np.tile(fit[:, :2], 2) + np.tile(fit[:, 2:], 2)
    keypoints = None
    if targets.coco_keypoints is not None:
        keypoints = to_float32(targets.coco_keypoints)
        keypoints[..., :2] = targets.coco_keypoints[..., :2] * fit[:, None, :2] + fit[:, None, 2:]
    return replace(targets, boxes=to_float32(boxes), keypoints=keypoints)


class CocoJoin:
    def __init__(self, coco: CocoFile, header: Header, options: Options, by_position: bool) -> None:
        self.file, self.options, self.by_position = coco, options, by_position
        self.warnings: list[str] = []
        is_named = header.class_names != tuple(map(str, range(header.n_classes)))
        n_classes = header.n_classes or len(coco.categories)
        self.class_of_category = (
            np.arange(n_classes)
            if header.category_ids == tuple(category.id for category in coco.categories)
            else self._map_categories(header.class_names if is_named else (), n_classes)
        )
        names = list(header.class_names) or list(map(str, range(n_classes)))
        category_ids: list[int | str | None] = [None] * n_classes
        for category, name, label in zip(coco.categories, coco.category_names, self.class_of_category, strict=True):
            if label >= 0:
                category_ids[label] = category.id
                names[label] = names[label] if is_named else name
        names = list(distinct_names(names))
        scored = [class_id(name, tuple(names)) for name in options.classes] if options.classes else range(n_classes)
        unlabelled = [names[label] for label in scored if category_ids[label] is None]
        if unlabelled and len(dropped := coco.targets.classes[self.class_of_category[coco.targets.classes] < 0]):
            raise DumpError(
                f"{coco.source.name}: the class {unlabelled[0]!r} has no category, and the category "
                f"{coco.category_names[dropped[0]]!r} has no class. If they are the same, rename one; "
                "if not, leave the class out of --classes."
            )
        if unlabelled and not options.category_ids:
            self.warnings.append(
                f"{len(unlabelled)} of the model's classes are not in {coco.source.name}, so their "
                "detections are false positives. Pass --classes to score only the labelled ones."
            )
        n_keypoints = header.n_keypoints or coco.n_keypoints
        n_extras = (header.row_width or 0) - LAYOUTS[header.layout].extras_start(n_classes)
        if n_extras in (2 * n_keypoints, 3 * n_keypoints) and n_keypoints > header.n_keypoints:
            self.warnings.append(
                "The compact dump was written without its keypoints, so OKS cannot be computed. "
                f"Give DumpWriter n_keypoints={n_keypoints}, or `evalkit convert` --targets."
            )
        if coco.has_uneven_keypoints and header.row_width and n_extras > 0:
            self.warnings.append(
                f"The annotations of {coco.source.name} differ in their number of keypoints, so OKS cannot be computed."
            )
        self.header = replace(
            header,
            class_names=tuple(names),
            category_ids=tuple(category_ids),
            n_keypoints=n_keypoints,
            has_targets=True,
            has_target_keypoints=not header.fomo and coco.n_keypoints == n_keypoints > 0,
        )

    def _map_categories(self, class_names: tuple[str, ...], n_classes: int) -> Int64Array:
        """Give each category's class, or -1."""
        coco, names = self.file, self.file.category_names
        is_used = np.bincount(coco.targets.classes, minlength=len(names)) > 0
        classes = positions_in(list(map(_spelling, class_names)), map(_spelling, names))
        is_matched = classes >= 0
        remedy = "Give the dump class_names, or pass --category-ids if its class numbers are the category ids."
        if self.options.category_ids:
            classes = _category_numbers(coco)
        elif is_matched.any() and (is_matched[is_used].all() or len(names) != n_classes):
            if self.options.classes:
                is_used &= is_matched
            remedy = "Rename it, or pass --classes to score only some classes."
        else:
            in_order = np.arange(len(names)) - (0 if len(names) == n_classes else _real_categories(coco).start)
            if in_order[-1] + 1 != n_classes:
                raise DumpError(
                    f"{coco.source.name}: it has {len(names)} categories, but the model has {n_classes} classes, "
                    f"and their names do not match.\n{remedy} Check --n-classes and --layout too."
                )
            if (classes == in_order)[is_matched].all():
                classes = in_order
            else:
                remedy = "Other names match, but in another order, so its class cannot be told. Rename it."
        classes = np.where(classes < 0, -1, classes + (self.options.target_class_offset or 0))
        classes[(classes < 0) | (classes >= n_classes)] = -1
        if (category := first_false((classes >= 0) | ~is_used)) is not None:
            raise DumpError(
                f"{coco.source.name}: the category {names[category]!r} is not one of the model's classes.\n{remedy}"
            )
        return classes

    def attach(self, chunk: Chunk) -> Chunk:
        """Give the chunk its targets, and leave out the images that the COCO file lacks."""
        found = self._find(chunk.images)
        unlisted: tuple[ImageId, ...] = ()
        if (found < 0).any():
            known_as = chunk.images.ids or chunk.images.positions.tolist()
            unlisted = tuple(known_as[image] for image in np.flatnonzero(found < 0))
            chunk, found = chunk.take(np.flatnonzero(found >= 0)), found[found >= 0]
        original_sizes = self.file.sizes[found]
        images = replace(
            chunk.images,
            ids=[self.file.image_ids[image] for image in found.tolist()],
            file_names=[self.file.file_names[image] for image in found.tolist()],
            original_sizes=original_sizes,
            letterbox=self._letterbox(chunk.images, original_sizes),
            sizes=np.where(chunk.images.sizes > 0, chunk.images.sizes, original_sizes),
        )
        targets = self.file.targets.take(found)
        targets = replace(targets, classes=self.class_of_category[targets.classes].astype(np.int32))
        if not self.header.has_target_keypoints:
            targets = replace(targets, keypoints=None, coco_keypoints=None)
        if (targets.classes < 0).any():
            targets = targets.where(targets.classes >= 0)
        assert images.letterbox is not None
        return replace(chunk, images=images, targets=in_input_pixels(targets, images.letterbox), unlisted=unlisted)

    def _find(self, images: Images) -> Int64Array:
        # A .npy file of one image takes its name as the id, but against a single image any name will do.
        is_only_image = self.by_position and images.source.lower().endswith(".npy") and len(self.file.image_ids) == 1
        if images.ids is None or is_only_image:
            if not self.by_position or (self.options.subset and not is_only_image):
                what = "a --subset needs" if self.by_position else "shards need"
                raise DumpError(f"{images.source}: {what} image_ids to be joined to {self.file.source.name}.")
            return np.where(images.positions < len(self.file.image_ids), images.positions, -1)
        found = np.array([self.file.find_image(image_id) for image_id in images.ids], np.int64)
        if (image := first_false(found != AMBIGUOUS)) is not None:
            raise DumpError(
                f"{images.place(image)}: this fits several images of {self.file.source.name}. "
                "Use the image's id as the COCO file has it, or its whole file_name."
            )
        return found

    def _letterbox(self, images: Images, original_sizes: Int32Array) -> Float64Array:
        if self.options.resize is not None:
            if (image := first_false(np.minimum(images.sizes, original_sizes) > 0)) is not None:
                raise DumpError(
                    f"{images.place(image)}: --resize needs the network's input size (--image-size), "
                    f"and the image's width and height in {self.file.source.name}."
                )
            return letterbox_for(self.options.resize, images.sizes, original_sizes)
        if images.letterbox is not None:
            return images.letterbox
        if (image := first_false((images.sizes == original_sizes) | (images.sizes == 0))) is not None:
            sizes = ["x".join(map(str, sizes[image])) for sizes in (original_sizes, images.sizes)]
            raise DumpError(
                f"{images.place(image)}: the image is {sizes[0]} and the network's input {sizes[1]}, but not how it "
                "was fitted.\nAdd letterbox to the dump, or pass --resize stretch, letterbox or letterbox-top-left."
            )
        return np.tile([1.0, 1.0, 0.0, 0.0], (len(images), 1))
