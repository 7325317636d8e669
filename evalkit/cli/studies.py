"""`evalkit ap`, `evalkit sweep` and `evalkit explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import console
from evalkit.cli.flags import OUTPUT, AsJson, Config, Dumps, NoPlots, Out, flags_of, takes
from evalkit.cli.job import options_of, out_folder, publish, score
from evalkit.cli.painter import Painter
from evalkit.errors import SettingsError
from evalkit.options import CURVES, NMS, READING, RUNNING, SWEEP, names_in

ImageFolder = Annotated[
    Path | None,
    typer.Option(
        "--images", metavar="DIR", help="Draw the worst images, found here by name or id.", rich_help_panel=OUTPUT
    ),
]


@takes(flags_of(("protocol", *names_in(NMS), "sigmas", "area_factor", *names_in(READING, RUNNING))))
def ap(
    dumps: Dumps,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """COCO AP and AR of boxes and keypoints, equal to pycocotools'.

    Uses the NMS settings that you deploy; --protocol coco uses the leaderboard's. Writes ap.json.

    \b
    evalkit ap results.json --targets val.json
    evalkit ap run.pt --targets val.json --protocol coco
    """

    def choose(dump: Any) -> Any:
        from evalkit.api import evaluation, plan

        return evaluation.built(dump, {"ap": plan.ap_metric})

    score(dumps, options_of(flags, config), choose, "ap.json", out, as_json, no_plots=True)


@takes(flags_of((*names_in(SWEEP), "confidence", *names_in(CURVES), *names_in(NMS), *names_in(READING, RUNNING))))
def sweep(
    dumps: Dumps,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Find the best NMS IoU and confidence together, from one read of the dump.

    The NMS options and --confidence say what you ship today, to measure the gain against.

    Writes sweep.json and sweep.png.

    \b
    evalkit sweep run.parquet
    evalkit sweep run.parquet --detection-caps 50,100,300 --try-agnostic
    """

    def choose(dump: Any) -> Any:
        from evalkit.api.studies import sweep_metric

        return {"sweep": sweep_metric(dump)}

    score(dumps, options_of(flags, config), choose, "sweep.json", out, as_json, no_plots)


@takes(flags_of(("confidence", "class_thresholds", *names_in(CURVES), *names_in(NMS), *names_in(READING, RUNNING))))
def explain(
    dumps: Dumps,
    images: ImageFolder = None,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Give each missed target and false positive its cause, and say which is worth mending.

    Works at --confidence, or else at the recommended one.

    Writes explain.json, explain.png, confusion.png and errors.parquet.

    \b
    evalkit explain run.parquet
    evalkit explain run.parquet --confidence 0.4 --images val2017/
    """
    options = options_of(flags, config)
    if images is not None and not images.is_dir():
        raise SettingsError(f"--images {images}: there is no such folder.")
    painter = Painter(not no_plots)
    from evalkit.api import error_rows, evaluation, studies

    with console.progress_bar() as progress:
        analysis = studies.explanation(evaluation.open_dump(dumps, options), progress)
    scenes: dict[str, bytes] = {}
    if images is not None and not no_plots:
        from evalkit.outputs.figures.scenes import draw_scenes

        scenes = draw_scenes(error_rows.worst_scenes(analysis), images, analysis.summary.warnings)
    folder = out_folder(out, dumps[0])

    def more_files() -> dict[str, bytes]:
        return {"errors.parquet": error_rows.errors_parquet(analysis), **scenes}

    publish(analysis.summary, "explain.json", folder, painter, as_json, more_files)
    for earlier in folder.glob("worst_[0-9][0-9].png"):
        if earlier.name not in scenes:
            earlier.unlink(missing_ok=True)
