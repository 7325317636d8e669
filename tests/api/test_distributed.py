"""The DistributedDataParallel recipe of docs/scaling.md, run as written by two real ranks."""

import os
import pickle
import re
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import torch
import torch.distributed as dist
from msgspec.structs import replace

import evalkit
from tests.processes import PATIENCE, started
from tests.scenes import BOXES, ROWS, random_scene

REPOSITORY = Path(__file__).parents[2]
# Rank 1 is padded with the first image. Of 9 in batches of 4, that is all of its last batch; of 11, a part of it.
SIZES = (9, 11, 12)


def run_of(n_images):
    return random_scene(n_images, n_images=n_images, crowds=False)


def run_rank(rank, folder):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs" / "scaling.md").read_text("utf-8"), re.DOTALL)
    recipe = {}
    exec(next(block for block in blocks if "def validate" in block), recipe)
    dist.init_process_group("gloo", init_method=(folder / "meeting").as_uri(), rank=rank, world_size=2)
    model = torch.nn.PReLU(init=1.0)  # hands its input on, so that each "image" can be its own candidates
    model = torch.nn.parallel.DistributedDataParallel(model).eval()
    for n_images in SIZES:
        run = run_of(n_images)
        rows, boxes = torch.from_numpy(run[ROWS]), torch.from_numpy(run[BOXES])

        def collate(images, rows=rows, boxes=boxes):
            targets = [boxes[boxes[:, 0] == image] for image in images]
            for position, table in enumerate(targets):
                table[:, 0] = position
            return rows[images], torch.cat(targets), images

        sampler = torch.utils.data.DistributedSampler(range(n_images), shuffle=False)
        loader = torch.utils.data.DataLoader(range(n_images), 4, sampler=sampler, collate_fn=collate)
        head = {"n_classes": 3, "original_in_shape": run["original_in_shape"]}
        metric = recipe["validate"](model, loader, folder / str(n_images), **head)
        (folder / f"{n_images}-{rank}.pickle").write_bytes(pickle.dumps(metric.result()))
    dist.destroy_process_group()


def test_two_ranks_give_the_figures_of_one_process(tmp_path, through):
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    keywords = {"cwd": REPOSITORY, "env": os.environ | {"GLOO_SOCKET_IFNAME": loopback}}
    with ExitStack() as stack:
        command = (sys.executable, "-m", "tests.api.test_distributed")
        ranks = [stack.enter_context(started(*command, rank, tmp_path, **keywords)) for rank in (0, 1)]
        assert [rank.wait(PATIENCE) for rank in ranks] == [0, 0]
    for n_images in SIZES:
        alone = through("npz", run_of(n_images))
        for rank in (0, 1):
            assert pickle.loads((tmp_path / f"{n_images}-{rank}.pickle").read_bytes()) == alone.pr_curve
        shards = evalkit.evaluate(tmp_path / str(n_images))
        assert shards.pr_curve == alone.pr_curve
        assert shards.dump == replace(alone.dump, files=["rank-0.parquet", "rank-1.parquet"])


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), Path(sys.argv[2]))
