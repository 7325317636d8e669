"""The steps that the scoring commands share: options, reading, files, and what is printed."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalkit.cli import console
from evalkit.cli.logging_flags import Logging
from evalkit.cli.painter import Painter
from evalkit.config import options_from
from evalkit.errors import without_secrets
from evalkit.files import write_files
from evalkit.options import Options
from evalkit.outputs.summary_json import summary_bytes
from evalkit.outputs.terminal.summary import summary_view
from evalkit.outputs.thresholds_csv import thresholds_bytes
from evalkit.results import Summary

if TYPE_CHECKING:
    from evalkit.dumps.dump import Dump
    from evalkit.metrics.base import Metric

_LISTS = ("confidence_thresholds", "sigmas", "classes", "nms_iou_thresholds", "detection_caps")


def with_lists(flags: Mapping[str, Any]) -> dict[str, Any]:
    def parsed(name: str, value: Any) -> Any:
        if name in _LISTS and value is not None:
            return [item.strip() for item in value.split(",")]
        return None if value in ([], ()) else value

    return {name: parsed(name, value) for name, value in flags.items()}


def options_of(flags: Mapping[str, Any], config: Path | None) -> Options:
    return options_from(with_lists(flags), config)


def out_folder(out: Path | None, dump: str) -> Path:
    path = Path(without_secrets(dump)).absolute()
    name = path.resolve().name if path.is_dir() else path.stem
    return out or Path("evalkit-out", name.strip(".") or "run")


def show(summary: Summary, as_json: bool, written: Mapping[Path, bytes]) -> None:
    if as_json:
        sys.stdout.buffer.write(summary_bytes(summary))
    else:
        console.say(summary_view(summary))
        if written:
            console.say("")
            console.say_written(written)
    sys.stdout.flush()
    console.warn(summary.warnings)


def publish(
    summary: Summary,
    file_name: str,
    folder: Path,
    painter: Painter,
    as_json: bool,
    more: Callable[[], Mapping[str, bytes]] = dict,
    spared: str | None = None,
) -> None:
    painter.begin(summary)
    files = {file_name: summary_bytes(summary), **more()}
    # The user's own thresholds, edited in place and read by this run, must not be replaced by fresh ones.
    if summary.pr_curve and not (spared and Path(spared).resolve() == (folder / "thresholds.csv").resolve()):
        files["thresholds.csv"] = thresholds_bytes(summary.pr_curve)
    written = {folder / name: data for name, data in (files | painter.finish()).items()}
    write_files(written)
    show(summary, as_json, written)


def score(
    dumps: list[str],
    options: Options,
    choose: "Callable[[Dump], Mapping[str, Metric]]",
    file_name: str,
    out: Path | None,
    as_json: bool,
    no_plots: bool,
    logging: Logging | None = None,
) -> None:
    painter = Painter(not no_plots)
    from evalkit.api.evaluation import analyse, open_dump

    dump = open_dump(dumps, options)
    with console.progress_bar() as progress:
        summary = analyse(dump, choose(dump), progress).summary
    send = (logging or Logging()).prepare(summary)
    publish(summary, file_name, out_folder(out, dumps[0]), painter, as_json, spared=options.class_thresholds)
    logged = send()  # last, so that a failed command adds no step
    if not as_json:
        console.say_written(logged)
