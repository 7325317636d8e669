"""`evalkit pr-curve`, `evalkit oks` and `evalkit eval`: one job, with different metrics."""

from typing import Any

from evalkit.cli.flags import AsJson, Config, Dumps, NoPlots, Out, flags_of, takes
from evalkit.cli.job import options_of, score
from evalkit.cli.logging_flags import LOGGING_FLAGS, take_logging
from evalkit.options import AP, CURVES, NMS, POSES, READING, RUNNING, THRESHOLDS, Options, layered, names_in


@takes(flags_of(names_in(THRESHOLDS) + names_in(CURVES) + names_in(NMS) + names_in(READING, RUNNING)), LOGGING_FLAGS)
def pr_curve(
    dumps: Dumps,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Precision, recall and F1 at every confidence, and the threshold to ship.

    Runs NMS on the candidates and matches what is left to the targets. A classifier gets a curve for each class.

    Writes pr_curve.json, curves.png, f1.png and thresholds.csv.

    \b
    evalkit pr-curve run.parquet
    evalkit pr-curve run.pt --confidence 0.25 --target-precision 0.9
    evalkit pr-curve out.npz --layout ultralytics --targets val.json
    """

    def choose(dump: Any) -> Any:
        from evalkit.api import evaluation, plan

        return evaluation.built(dump, plan.curves_for(dump.header))

    logging = take_logging(flags)
    score(dumps, options_of(flags, config), choose, "pr_curve.json", out, as_json, no_plots, logging)


@takes(flags_of(names_in(POSES) + names_in(NMS) + names_in(READING, RUNNING)), LOGGING_FLAGS)
def oks(
    dumps: Dumps,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Object keypoint similarity: how close the poses are to their targets.

    Uses the dump's finished poses if it has them, and otherwise runs NMS on its candidates.

    `oks` averages over pairs, so it cannot see a missed person; `oks_per_target` can.

    Writes oks.json and oks.png.

    \b
    evalkit oks dump.pt
    evalkit oks hands.parquet --sigmas 0.03,0.03,0.05
    """

    def choose(dump: Any) -> Any:
        from evalkit.api.plan import oks_metric

        options = layered(dump.options, Options(oks_conf_threshold=dump.options.nms_conf_threshold))
        return {"oks": oks_metric(options, dump.header, dump.name)}

    flags["oks_conf_threshold"] = flags["oks_conf_threshold"] or flags["nms_conf_threshold"]
    logging = take_logging(flags)
    score(dumps, options_of(flags, config), choose, "oks.json", out, as_json, no_plots, logging)


@takes(
    flags_of(
        names_in(THRESHOLDS) + names_in(CURVES) + names_in(POSES, AP) + names_in(NMS) + names_in(READING, RUNNING)
    ),
    LOGGING_FLAGS,
)
def evaluate(
    dumps: Dumps,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Curves and OKS, where they apply, from one read of the dump.

    Writes summary.json and the files of both commands. Keep summary.json as the baseline of `evalkit gate`.

    \b
    evalkit eval run.parquet
    evalkit eval shards/ --json --no-plots
    evalkit eval epoch_30.parquet --run baseline --step 30
    """

    def choose(dump: Any) -> Any:
        from evalkit.api.evaluation import applicable_metrics

        return applicable_metrics(dump)

    logging = take_logging(flags)
    score(dumps, options_of(flags, config), choose, "summary.json", out, as_json, no_plots, logging)
