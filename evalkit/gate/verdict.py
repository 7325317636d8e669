"""From rules and two runs to a verdict, and what lost most."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from evalkit.binary import pooled_curve
from evalkit.data import Int64Array
from evalkit.errors import ComparisonError, SettingsError
from evalkit.gate import bootstrap
from evalkit.gate.comparability import check_same_settings, check_same_targets
from evalkit.gate.figures import Confidences, figures_in
from evalkit.gate.rules import Demand, Rule, default_rules, demands_of, named_classes
from evalkit.options import Options
from evalkit.rates import ENOUGH_TARGETS
from evalkit.results import Check, Gate, Loss, Summary

DEFAULT_RESAMPLES = 1000
_MOST_LOSSES = 5
_ROUNDING = 1e-12  # so that 0.90 - 0.89 is no more than 0.01


@dataclass(frozen=True)
class Side:
    summary: Summary
    evidence: bootstrap.Evidence | None = None  # a summary file has none


def judge(
    candidate: Side,
    baseline: Side | None,
    rules: list[Rule],
    options: Options,
    class_confidences: dict[int, float] | None,
    workers: int,
) -> Gate:
    ours, theirs = candidate.summary, None if baseline is None else baseline.summary
    notes: list[str] = []
    if theirs is not None:
        check_same_targets(ours.dump, theirs.dump)
        rules = rules or default_rules(theirs)
    least_targets = options.min_targets or ENOUGH_TARGETS
    demands = [demand for rule in rules for demand in demands_of(rule, ours, theirs, least_targets, notes)]
    shared = sorted({demand.figure.section for demand in demands if getattr(theirs, demand.figure.section, None)})
    if theirs is not None:
        check_same_settings(ours, theirs, shared)

    reference = (theirs.pr_curve if theirs else None) or ours.pr_curve
    confidence = options.confidence
    if confidence is None and class_confidences is None and reference is not None:
        confidence = reference.recommended_confidence
        if any(demand.figure.at_confidence for demand in demands):
            whose = "candidate" if reference is ours.pr_curve else "baseline"
            notes.append(f"Confidence {confidence:g} is the {whose}'s best; pass --confidence to gate your own.")

    def confidences(class_id: int) -> float:
        return (confidence or 0.0) if class_confidences is None else class_confidences.get(class_id, 1.0)

    judged = [(demand, check) for demand in demands if (check := _check(demand, ours, theirs, confidences))]
    if not judged:
        raise ComparisonError("None of the figures is defined, so there is nothing to judge. Do the runs have targets?")
    gate = Gate(passed=False, checks=[check for _, check in judged], confidence=confidence)
    if baseline is not None:
        gate = _with_baseline(gate, ours, baseline.summary, shared, confidences, least_targets)
        gate = _with_evidence(
            gate, [demand for demand, _ in judged], candidate, baseline, options, confidences, workers, notes
        )
    if options.only_significant and not gate.resamples:
        notes.append("--only-significant excuses nothing without intervals.")
    return replace(gate, passed=all(check.passed for check in gate.checks), notes=list(dict.fromkeys(notes)))


def _check(demand: Demand, ours: Summary, theirs: Summary | None, confidences: Confidences) -> Check | None:
    rule, figure = demand.rule, demand.figure
    value = figure.value(ours, demand.class_id, confidences)
    before = figure.value(theirs, demand.class_id, confidences) if theirs and figure in figures_in(theirs) else None
    lacks_detections = value is None and figure.name == "precision"
    undefined_for = "candidate" if value is None and not lacks_detections else None
    undefined_for = "baseline" if rule.kind == "max_drop" and before is None else undefined_for
    if undefined_for == "baseline" and (rule.is_default or rule.class_name == "*"):
        return None
    if undefined_for == "candidate" and rule.class_name == "*" and before is None:
        return None
    if undefined_for:
        raise SettingsError(f"{demand.label} is undefined for the {undefined_for}: there is nothing to measure it on.")
    limit = rule.limit * (before or 0) if rule.is_relative else rule.limit
    least = limit if rule.kind == "min" else (before or 0) - limit
    return Check(
        metric=demand.label,
        rule=rule.kind,
        baseline=before,
        candidate=value,
        difference=None if value is None or before is None else value - before,
        limit=limit,
        passed=value is not None and value >= least - _ROUNDING,
        note="no detection reaches the confidence" if lacks_detections else "",
    )


def _with_baseline(
    gate: Gate, ours: Summary, theirs: Summary, shared: list[str], confidences: Confidences, least_targets: int
) -> Gate:
    gate = replace(gate, baseline=theirs.dump, baseline_curve=pooled_curve(theirs))
    if theirs.pr_curve and ours.pr_curve:
        before, after = (curve.recommended_confidence or 0.0 for curve in (theirs.pr_curve, ours.pr_curve))
        gate = replace(gate, recommended_confidence=(before, after))
    telling = [figure for figure in figures_in(ours) if figure.section in shared and figure.name in ("f1", "ap")]
    losses = []
    for figure in telling[:1]:
        classes = named_classes(ours, theirs, figure.section)
        for class_id, (name, count) in classes.items() if len(classes) > 1 else ():
            old, new = (figure.value(side, class_id, confidences) for side in (theirs, ours))
            if old is not None and new is not None and new < old:
                loss = Loss(name=name, measure=figure.name, baseline=old, candidate=new)
                losses.append((count < least_targets, new - old, class_id, loss))
    return replace(gate, worst_classes=[loss for *_, loss in sorted(losses)[:_MOST_LOSSES]])


def _with_evidence(
    gate: Gate,
    demands: list[Demand],
    candidate: Side,
    baseline: Side,
    options: Options,
    confidences: Confidences,
    workers: int,
    notes: list[str],
) -> Gate:
    ours, theirs = candidate.evidence, baseline.evidence
    if ours is None or theirs is None:
        notes.append("There are no intervals: they need a dump on both sides.")
        return gate
    pairing = bootstrap.pair_images(ours.images, theirs.images)
    if pairing is None:
        notes.append(
            "There are no intervals: the images pair up neither by id nor by position. Give both runs image_ids."
        )
        return gate
    gate = replace(gate, worst_images=_worst_images(ours, theirs, pairing, confidences))
    resamples, seed = DEFAULT_RESAMPLES if options.resamples is None else options.resamples, options.seed or 0
    keys = [(demand.figure.section, demand.figure.name, demand.class_id) for demand in demands]
    compared = [key for key, check in zip(keys, gate.checks, strict=True) if check.difference is not None]
    if not resamples or not compared:
        return gate
    found = bootstrap.intervals(
        ours, theirs, pairing, list(dict.fromkeys(compared)), confidences, resamples, seed, workers
    )
    checks = []
    for key, check in zip(keys, gate.checks, strict=True):
        interval = found.get(key)
        may_be_noise = interval is not None and interval[0] <= 0 <= interval[1]
        if options.only_significant and may_be_noise and check.rule == "max_drop" and not check.passed:
            check = replace(check, passed=True, note="excused: the interval holds 0")
        checks.append(replace(check, interval=interval))
    return replace(gate, checks=checks, resamples=resamples, seed=seed)


def _worst_images(
    ours: bootstrap.Evidence, theirs: bootstrap.Evidence, pairing: Int64Array, confidences: Confidences
) -> list[Loss]:
    known, ids, their_ids = theirs.image_scores(confidences), ours.images.ids, theirs.images.ids
    losses = []
    for measure, (values, sign) in ours.image_scores(confidences).items():
        before = known[measure][0][pairing] if measure in known else values
        change = sign * (values - before)
        for image in np.argsort(change, kind="stable")[:_MOST_LOSSES].tolist():
            if change[image] < 0:
                name = ids[image] if ids else their_ids[pairing[image]] if their_ids else image
                losses.append(
                    Loss(name=name, measure=measure, baseline=float(before[image]), candidate=float(values[image]))
                )
    return losses
