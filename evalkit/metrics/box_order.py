"""Refuse a run whose boxes contradict the declared layout. The whole run decides, so that chunking cannot."""

from dataclasses import dataclass, field

import numpy as np

from evalkit.data import Chunk, Needs, owner_of
from evalkit.errors import DumpError
from evalkit.metrics.base import State

# A weak head turns a few boxes inside out. Centre-size boxes read as corners turn most.
_MOST_INVERTED = 0.25
_ENOUGH_TO_TELL = 20


@dataclass
class BoxOrderState(State):
    n_boxes: int = 0
    n_inverted: int = 0
    places: list[str] = field(default_factory=list)

    def merge(self, other: "BoxOrderState") -> None:
        super().merge(other)
        del self.places[1:]


@dataclass(frozen=True)
class BoxOrder:
    floor: float | None
    needs: Needs = field(default_factory=Needs)

    def start(self) -> BoxOrderState:
        return BoxOrderState()

    def update(self, state: BoxOrderState, chunk: Chunk) -> None:
        if chunk.candidates is None or self.floor is None:
            return
        boxes = chunk.candidates.boxes
        counts = chunk.candidates.scores >= np.float32(self.floor)
        inverted = ((boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])) & counts
        state.n_boxes += int(np.count_nonzero(counts))
        if n_inverted := int(np.count_nonzero(inverted)):
            state.n_inverted += n_inverted
            state.places.append(chunk.images.place(owner_of(chunk.candidates.offsets, inverted.argmax())))

    def checked_with(self, state: BoxOrderState, chunks: list[Chunk]) -> BoxOrderState:
        """Judge a stream so far, leaving `state` as it was if the new chunks are refused."""
        state = BoxOrderState(state.n_boxes, state.n_inverted, state.places[:1])
        for chunk in chunks:
            self.update(state, chunk)
        if state.n_inverted >= _ENOUGH_TO_TELL:  # a few prove nothing until the stream has ended
            self.compute(state, [])
        return state

    def compute(self, state: BoxOrderState, warnings: list[str]) -> None:
        if state.n_inverted > _MOST_INVERTED * state.n_boxes:
            raise DumpError(
                f"{state.places[0]}: a box ends before it starts, as do {state.n_inverted:,} of the {state.n_boxes:,} "
                "candidates.\nIf the boxes are centre and size, pass --layout yolov5 or --layout ultralytics."
            )
