"""From rules and two runs to a verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from evalkit.binary import pooled_curve
from evalkit.errors import ComparisonError, SettingsError
from evalkit.gate import bootstrap, losses
from evalkit.gate.comparability import check_same_settings, check_same_targets, pair_images
from evalkit.gate.figures import SECTIONS, OffGridError, classes_of, figures_in
from evalkit.gate.rules import WILDCARD, Demand, Rule, default_rules, demands_of
from evalkit.gate.sides import Evidence, Side
from evalkit.options import Options, worker_count
from evalkit.results import ENOUGH_TARGETS, Check, Gate, Summary

DEFAULT_RESAMPLES = 1000
_ROUNDING = 1e-12  # so that 0.90 - 0.89 is no more than 0.01


def judge(
    candidate: Side,
    baseline: Side | None,
    rules: list[Rule],
    options: Options,
    class_confidences: Mapping[int, float] | None,
) -> Gate:
    trial = _Trial(candidate.summary, baseline.summary if baseline else None, options, class_confidences)
    checks = trial.checks(rules)
    gate = Gate(passed=False, checks=list(checks.values()), confidence=trial.confidence)
    if baseline is not None:
        gate = trial.with_losses(gate, list(checks))
        if candidate.evidence and baseline.evidence:
            gate = trial.with_evidence(gate, checks, candidate.evidence, baseline.evidence)
        else:
            trial.notes.append("There are no intervals: they need a dump on both sides.")
    if options.only_significant and not gate.resamples:
        trial.notes.append("--only-significant excuses nothing without intervals.")
    return replace(gate, passed=all(check.passed for check in gate.checks), notes=list(dict.fromkeys(trial.notes)))


@dataclass
class _Trial:
    ours: Summary
    theirs: Summary | None
    options: Options
    class_confidences: Mapping[int, float] | None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.least_targets = self.options.min_targets or ENOUGH_TARGETS
        self.confidence = self.options.confidence
        self.confidence_from = None
        if self.ours.pr_curve is None:
            if self.confidence is not None or self.options.class_thresholds is not None:
                self.notes.append("The deployed confidence is not used: only f1, precision and recall of boxes are.")
            self.confidence = None
        elif self.confidence is None and self.class_confidences is None:
            their_curve = self.theirs.pr_curve if self.theirs else None
            self.confidence = (their_curve or self.ours.pr_curve).recommended_confidence
            self.confidence_from = "baseline" if their_curve else "candidate"

    def confidence_of(self, class_id: int) -> float:
        return (self.confidence or 0.0) if self.class_confidences is None else self.class_confidences[class_id]

    def _shared(self, sections: set[str]) -> list[str]:
        return [name for name in SECTIONS if name in sections and getattr(self.theirs, name, None) is not None]

    def checks(self, rules: list[Rule]) -> dict[Demand, Check]:
        if self.theirs is not None:
            rules = rules or default_rules(self.theirs)
            if all(rule.kind == "min" for rule in rules):
                self.notes.append("No drop from the baseline is limited: rules of your own replace the defaults.")
        demands = demands_of(rules, self.ours, self.theirs, self.least_targets, self.notes)
        if self.theirs is not None:
            check_same_targets(self.ours.dump, self.theirs.dump)
            check_same_settings(self.ours, self.theirs, self._shared({demand.figure.section for demand in demands}))
        if self.confidence_from and any(demand.figure.at_confidence for demand in demands):
            self.notes.append(
                f"Confidence {self.confidence:g} is the {self.confidence_from}'s best; "
                "pass --confidence to gate your own."
            )
        checks = {demand: check for demand in demands if (check := self._check(demand))}
        if not checks:
            raise ComparisonError("None of the figures is defined, so there is nothing to judge. Are there targets?")
        for rule in {demand.rule: None for demand in demands if not demand.rule.is_default}:
            if not any(demand.rule == rule for demand in checks):
                raise SettingsError(f"{rule.name}/* is undefined for every class: there is nothing to measure it on.")
        if undefined := [demand.label for demand in demands if demand not in checks]:
            self.notes.append(f"Undefined, and so not judged: {', '.join(undefined)}.")
        self.notes += self._blind_spots(checks, uses_defaults=rules[0].is_default)
        return checks

    def _blind_spots(self, checks: dict[Demand, Check], uses_defaults: bool) -> Iterator[str]:
        """Say what a pass does not show."""
        for section in dict.fromkeys(demand.figure.section for demand in checks):
            if chosen := getattr(getattr(getattr(self.ours, section), "settings", None), "classes", None):
                known = classes_of(self.ours, section) or classes_of(self.ours, "pr_curve")
                names = ", ".join(known.get(class_id, (str(class_id),))[0] for class_id in chosen)
                yield f"Only these classes are judged, as --classes or the baseline chose: {names}."
        drops = [check for check in checks.values() if check.rule == "max_drop"]
        if toothless := [check.metric for check in drops if (check.baseline or 0) <= check.limit]:
            yield f"These cannot fail, since they may drop to 0 (a percentage needs its %): {', '.join(toothless)}."
        if uses_defaults and self.theirs is not None:
            ours, theirs = (set(figures_in(side)) for side in (self.ours, self.theirs))
            if unjudged := sorted(figure.name for figure in ours - theirs if figure.is_default):
                yield f"The baseline has no {' or '.join(unjudged)}, so the candidate's is not judged."

    def _baseline_value(self, demand: Demand) -> float | None:
        if self.theirs is None or demand.figure not in figures_in(self.theirs):
            return None
        try:
            return demand.figure.value(self.theirs, demand.class_id, self.confidence_of)
        except OffGridError:
            if demand.rule.kind == "min":  # here it would only be shown
                return None
            raise

    def _check(self, demand: Demand) -> Check | None:
        """Give None for an undefined figure that the user did not ask for by name."""
        rule, before = demand.rule, self._baseline_value(demand)
        value = demand.figure.value(self.ours, demand.class_id, self.confidence_of)
        lacks_detections = value is None and demand.figure.name == "precision"
        lacks_baseline = rule.kind == "max_drop" and before is None
        if lacks_baseline or (value is None and not lacks_detections):
            if before is None and (rule.is_default or rule.class_name == WILDCARD):
                return None
            whose = "baseline" if lacks_baseline else "candidate"
            raise SettingsError(f"{demand.label} is undefined for the {whose}: there is nothing to measure it on.")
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

    def with_losses(self, gate: Gate, demands: list[Demand]) -> Gate:
        ours, theirs = self.ours, self.theirs
        assert theirs is not None
        gate = replace(gate, baseline=theirs.dump, baseline_curve=pooled_curve(theirs))
        if theirs.pr_curve and ours.pr_curve:
            before, after = (curve.recommended_confidence or 0.0 for curve in (theirs.pr_curve, ours.pr_curve))
            gate = replace(gate, recommended_confidence=(before, after))
        shared = self._shared({demand.figure.section for demand in demands})
        telling = [figure for figure in figures_in(ours) if figure.name == "f1"] + [demand.figure for demand in demands]
        figures = dict.fromkeys(figure for figure in telling if figure.per_class and figure.section in shared)
        worst = losses.worst_classes(ours, theirs, figures, self.confidence_of, self.least_targets)
        return replace(gate, worst_classes=worst)

    def with_evidence(self, gate: Gate, checks: dict[Demand, Check], ours: Evidence, theirs: Evidence) -> Gate:
        pairing = pair_images(ours.images, theirs.images)
        if pairing is None:
            self.notes.append(
                "There are no intervals: the images pair up neither by id nor by position. Give both runs image_ids."
            )
            return gate
        sections = self._shared({figure.section for figure in figures_in(self.ours)})
        gate = replace(
            gate, worst_images=list(losses.worst_images(ours, theirs, pairing, sections, self.confidence_of))
        )
        compared = [demand.quantity for demand, check in checks.items() if check.difference is not None]
        resamples = DEFAULT_RESAMPLES if self.options.resamples is None else self.options.resamples
        if not resamples or not compared:
            return gate
        seed = self.options.seed or 0
        candidate, baseline = (side.resampler(compared, self.confidence_of) for side in (ours, theirs))
        found = bootstrap.intervals(candidate, baseline, pairing, resamples, seed, worker_count(self.options))
        judged = [self._with_interval(check, found.get(demand.quantity)) for demand, check in checks.items()]
        return replace(gate, checks=judged, resamples=resamples, seed=seed)

    def _with_interval(self, check: Check, interval: tuple[float, float] | None) -> Check:
        may_be_noise = interval is not None and interval[0] <= 0 <= interval[1]
        if self.options.only_significant and may_be_noise and check.rule == "max_drop" and not check.passed:
            check = replace(check, passed=True, note="excused: the interval holds 0")
        return replace(check, interval=interval)
