"""The classes and the images on which the candidate lost most."""

from collections.abc import Iterable, Iterator

import numpy as np

from evalkit.gate.comparability import Pairing
from evalkit.gate.figures import Confidences, Figure, OffGridError, named_classes
from evalkit.gate.sides import Evidence
from evalkit.results import Loss, Summary

_MOST_LOSSES = 5


def worst_classes(
    ours: Summary, theirs: Summary, figures: Iterable[Figure], confidences: Confidences, least_targets: int
) -> list[Loss]:
    """Rank by the first of `figures` that both runs can give. Classes with too few targets to judge come last."""
    for figure in figures:
        classes, losses = named_classes(ours, theirs, figure.section), []
        try:
            for class_id, (name, count) in classes.items():
                old, new = (figure.value(side, class_id, confidences) for side in (theirs, ours))
                if old is not None and new is not None and new < old:
                    loss = Loss(name=name, measure=figure.name, baseline=old, candidate=new)
                    losses.append((count < least_targets, new - old, class_id, loss))
        except OffGridError:
            continue
        return [loss for *_, loss in sorted(losses)[:_MOST_LOSSES]] if len(classes) > 1 else []
    return []


def worst_images(
    ours: Evidence, theirs: Evidence, pairing: Pairing, sections: Iterable[str], confidences: Confidences
) -> Iterator[Loss]:
    for section in sections:
        new, old = ours.image_scores(section, confidences), theirs.image_scores(section, confidences)
        if new is None or old is None:
            continue
        before = old.values[pairing.order]
        gains = new.values - before if new.more_is_better else before - new.values
        for image in np.argsort(gains, kind="stable")[:_MOST_LOSSES].tolist():
            if gains[image] < 0:
                name = image if pairing.ids is None else pairing.ids[image]
                yield Loss(
                    name=name, measure=new.measure, baseline=float(before[image]), candidate=float(new.values[image])
                )
