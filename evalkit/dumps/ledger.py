"""Which images a run has met: none may count twice, and none may go missing unnoticed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from evalkit.data import ImageId, Images
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.header import unread_columns
from evalkit.errors import DumpError


@dataclass
class Ledger:
    drop_duplicates: bool
    seen: set[str] = field(default_factory=set)
    unlisted: dict[ImageId, None] = field(default_factory=dict)
    n_images: int = 0

    def repeats(self, parts: Iterable[Images]) -> list[list[int]]:
        """Find, in each part, the images whose id came before. Unless they are to be dropped, that is an error."""
        new: set[str] = set()
        found: list[list[int]] = []
        for images in parts:
            found.append([])
            for image, image_id in enumerate(map(str, images.ids or ())):
                if image_id in self.seen or image_id in new:
                    if not self.drop_duplicates:
                        raise DumpError(
                            f"{images.place(image)}: this image id came before, so the image would count twice.\n"
                            "If a distributed sampler padded its batches, pass --drop-duplicates."
                        )
                    found[-1].append(image)
                new.add(image_id)
            if self.drop_duplicates and images.ids is None:
                raise DumpError(f"{images.source}: --drop-duplicates needs image_ids, and there are none.")
        return found

    def enter(self, parts: Iterable[Images], unlisted: Iterable[ImageId]) -> None:
        for images in parts:
            self.seen.update(map(str, images.ids or ()))
            self.n_images += len(images)
        self.unlisted.update(dict.fromkeys(unlisted))

    def merge(self, other: "Ledger") -> None:
        if shared := self.seen & other.seen:
            raise DumpError(
                f"Both metrics have seen the image {min(shared)!r}, which would count twice. "
                "Leave out the distributed sampler's padding before each update."
            )
        self.seen |= other.seen
        self.unlisted |= other.unlisted
        self.n_images += other.n_images

    def close(self, decoder: Decoder, name: str) -> list[str]:
        """Check that the run is whole, and give its warnings."""
        warnings = unread_columns(decoder.facts, decoder.options, decoder.own_header)
        if decoder.coco is not None:
            coco = decoder.coco.file
            absent = [image_id for image_id in coco.image_ids if str(image_id) not in self.seen]
            sides = ((list(self.unlisted), name, coco.source.name), (absent, coco.source.name, name))
            gaps = [
                f"{len(ids):,} {'images' if ids[1:] else 'image'} of {one} {'are' if ids[1:] else 'is'} not in {other} "
                f"(such as {ids[0]!r})"
                for ids, one, other in sides
                if ids
            ]
            if gaps and not (decoder.options.subset and self.n_images):
                remedy = (
                    f"To evaluate the {self.n_images:,} in both, pass --subset."
                    if self.n_images
                    else "Check image_ids."
                )
                raise DumpError(f"{'; '.join(gaps)}.\n{remedy}")
            warnings += [*decoder.coco.warnings, *(f"Left out: {gap}." for gap in gaps)]
        if self.n_images == 0:
            raise DumpError(f"{name}: the dump has no images.")
        return warnings
