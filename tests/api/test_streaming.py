"""What both metric classes promise."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch

import evalkit
from tests.routes import only
from tests.scenes import BOXES, POSES, ROWS, batches_of, edited, random_scene

pytestmark = pytest.mark.filterwarnings("ignore::evalkit.EvalkitWarning")

RUN = random_scene(0, n_images=12, n_keypoints=2, crowds=False) | {"image_ids": list(range(12))}
FIRST, SECOND, THIRD = batches_of(RUN, 4)


@pytest.fixture(params=["PrecisionRecallCurve", "ObjectKeypointSimilarity"])
def make(request):
    return partial(getattr(evalkit, request.param), n_classes=3, n_keypoints=2, original_in_shape=(3, 128, 256))


def fed(metric, *batches):
    for batch in batches:
        metric.update(**only(batch, ROWS, BOXES, POSES, "image_ids"))
    return metric


def test_batches_add_up_and_computing_changes_nothing(make):
    metric = fed(make(), FIRST)
    assert metric.result() != fed(make(), RUN).result()
    assert fed(metric, SECOND, THIRD).result() == fed(make(), RUN).result()


def test_reset_forgets_counts_and_image_ids(make):
    metric = fed(make(), FIRST, SECOND)
    metric.reset()
    assert fed(metric, SECOND).result() == fed(make(), SECOND).result()


def test_merging_in_any_order_equals_one_pass_and_leaves_the_others_alone(make):
    parts = [fed(make(), batch) for batch in (FIRST, SECOND, THIRD)]
    assert make().merge(*parts, make()).result() == fed(make(), RUN).result()
    assert parts[2].merge(parts[1], parts[0]).result() == fed(make(), RUN).result()
    assert parts[0].result() == fed(make(), FIRST).result()


def test_a_merge_that_would_mislead_is_refused(make):
    metric = fed(make(), FIRST)
    for other in (metric, fed(make(), FIRST), fed(make(nms_iou_threshold=0.7), SECOND), object()):
        with pytest.raises(evalkit.EvalkitError):
            metric.merge(other)
    assert metric.result() == fed(make(), FIRST).result()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda metric: pickle.loads(pickle.dumps(metric))])
def test_a_copy_goes_on_by_itself(make, clone):
    metric = fed(clone(make()), FIRST)
    assert fed(clone(metric), SECOND, THIRD).result() == fed(make(), RUN).result()
    assert metric.result() == fed(make(), FIRST).result()


@pytest.mark.parametrize("before", [(), (FIRST,)], ids=["first", "later"])
@pytest.mark.parametrize(
    "bad",
    [
        edited(SECOND, ROWS, (3, 0, 5), np.nan),
        edited(SECOND, BOXES, (-1, 1), 3),
        edited(SECOND, ROWS, np.s_[..., 2], -99),
        SECOND | {ROWS: SECOND[ROWS][..., :7]},
        SECOND | {"image_ids": [4, 5, 6, 4]},
    ],
    ids=["score", "class", "boxes", "width", "ids"],
)
def test_a_refused_batch_changes_nothing(make, before, bad):
    metric = fed(make(chunk_bytes=1), *before)
    with pytest.raises(evalkit.DumpError):
        fed(metric, bad)
    assert fed(metric, SECOND).result() == fed(make(), *before, SECOND).result()


def _read_only(array):
    frozen = array.copy()
    frozen.flags.writeable = False
    return frozen


FORMS = {
    "tensor": torch.tensor,
    "requires_grad": lambda array: torch.tensor(array, requires_grad=True) * 1,
    "transposed": lambda array: torch.tensor(array).transpose(-1, -2).contiguous().transpose(-1, -2),
    "sliced": lambda array: torch.tensor(array).repeat_interleave(2, -1)[..., ::2],
    "offset": lambda array: torch.tensor(np.concatenate([array, array]))[len(array) :],
    "float64": lambda array: array.astype(float),
    "big-endian": lambda array: array.astype(">f4"),
    "fortran": np.asfortranarray,
    "negative strides": lambda array: array[::-1].copy()[::-1],
    "read-only": _read_only,
    "nested lists": np.ndarray.tolist,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_is_read_as_a_float32_copy(make, form):
    batch = {key: FORMS[form](RUN[key]) for key in (ROWS, BOXES, POSES)}
    assert fed(make(), batch).result() == fed(make(), RUN).result()


@pytest.mark.parametrize(
    "options",
    [{}, {"layout": "yolov5", "logits": True, "normalized_boxes": True}, {"target_format": "xywh-pixels"}],
    ids=str,
)
def test_inputs_are_neither_changed_nor_kept(make, options):
    batch = {key: torch.tensor(RUN[key]) for key in (ROWS, BOXES, POSES)}
    metric = fed(make(**options), batch)
    result = metric.result()
    assert all(np.array_equal(tensor, RUN[key]) for key, tensor in batch.items())
    for tensor in batch.values():
        tensor.fill_(np.nan)
    assert metric.result() == result


@pytest.mark.parametrize("workers", [2, 3])
def test_a_batch_large_enough_for_threads_counts_the_same(make, workers):
    padded = RUN | {ROWS: np.pad(RUN[ROWS], ((0, 0), (0, 20_000), (0, 0)))}
    assert fed(make(workers=workers), padded).result() == fed(make(), RUN).result()


def test_padding_from_a_sampler_can_be_dropped(make):
    assert fed(make(drop_duplicates=True), FIRST, RUN, THIRD).result() == fed(make(), RUN).result()


def test_a_misspelt_key_is_refused_with_the_right_one(make):
    with pytest.raises(evalkit.SettingsError, match="Did you mean 'image_ids'"):
        make().update(**only(RUN, ROWS, BOXES, POSES), image_id=RUN["image_ids"])
