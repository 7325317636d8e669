"""AP, the sweep and the explanation of a dump."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from evalkit import limits, settings
from evalkit.api import plan
from evalkit.api.evaluation import Analysis, Dumps, analyse, built, open_dump
from evalkit.config import options_from
from evalkit.dumps.dump import Dump
from evalkit.engine import Progress
from evalkit.errors import SettingsError
from evalkit.metrics.explain import ExplainMetric
from evalkit.metrics.pr_curve import Deployment
from evalkit.metrics.sweep import SweepMetric, Trial
from evalkit.results import Summary, new_summary

_USUAL_NMS_IOUS = (0.3, 0.8, 11)


def average_precision(*dumps: Dumps, config: str | Path | None = None, **options: Any) -> Summary:
    """Compute what `evalkit ap` does. The figures are in `.ap`."""
    dump = open_dump(dumps, options_from(options, config))
    return analyse(dump, built(dump, {"ap": plan.ap_metric})).summary


def sweep(*dumps: Dumps, config: str | Path | None = None, **options: Any) -> Summary:
    """Compute what `evalkit sweep` does. The figures are in `.sweep`."""
    dump = open_dump(dumps, options_from(options, config))
    return analyse(dump, {"sweep": sweep_metric(dump)}).summary


def explain(*dumps: Dumps, config: str | Path | None = None, **options: Any) -> Summary:
    """Compute what `evalkit explain` does. The figures are in `.explain`."""
    return explanation(open_dump(dumps, options_from(options, config))).summary


def sweep_metric(dump: Dump) -> SweepMetric:
    options = dump.options
    curves = plan.curve_metric(options, dump.header, dump.name)
    if dump.header.finished or curves.settings.no_nms:
        raise SettingsError(f"{dump.name}: no NMS runs on these detections, so there is nothing to sweep.")
    if options.class_thresholds is not None:
        raise SettingsError("A sweep compares single confidences, so class_thresholds does not apply.")
    choices = (
        {False, True} if options.try_agnostic else {curves.settings.agnostic_nms},
        set(options.nms_iou_thresholds or settings.even_grid(*_USUAL_NMS_IOUS)),
        set(options.detection_caps or [curves.settings.max_detections]),
    )
    count = len(choices[0]) * len(choices[1]) * len(choices[2])
    limits.check_limit(count, limits.MAX_SWEEP_POINTS, "settings to try", "sweep")
    limits.check_limit(count * len(curves.grid.points), limits.MAX_CURVE_POINTS, "curve points", "sweep")
    return SweepMetric(curves, tuple(Trial(*trial) for trial in product(*choices)))


def explanation(dump: Dump, progress: Progress | None = None) -> Analysis:
    """Explain the errors at the deployed confidence. Finding the recommended one takes a read of its own.

    The curves run in either case, since their warnings tell when the dump is being misread.
    """
    header, options = dump.header, dump.options
    curves = plan.curve_metric(options, header, dump.name)
    metric = ExplainMetric(
        settings.match_settings(options, header), header.class_names, curves.deployment, settings.area_frame(header)
    )
    if curves.deployed is not None:
        first = analysis = analyse(dump, {"pr_curve": curves, "explain": metric}, progress)
    else:
        first = analyse(dump, {"pr_curve": curves}, progress)
        assert first.summary.pr_curve is not None
        recommended = Deployment(first.summary.pr_curve.recommended_confidence)
        analysis = analyse(dump, {"explain": replace(metric, deployment=recommended)}, progress)
    summary = new_summary(analysis.summary.dump, first.summary.warnings, explain=analysis.summary.explain)
    return replace(analysis, summary=summary)
