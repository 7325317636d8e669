"""Rules as users write them, and the checks that they stand for in a given pair of runs."""

from dataclasses import dataclass
from typing import Literal

from evalkit.errors import ComparisonError, SettingsError
from evalkit.gate.figures import FIGURES, Figure, Quantity, figures_in, named_classes
from evalkit.options import Options, flag_of, suggestion
from evalkit.results import Summary

DEFAULT_MAX_DROP = 0.01
WILDCARD = "*"
Kind = Literal["min", "max_drop"]


@dataclass(frozen=True)
class Rule:
    kind: Kind
    name: str
    class_name: str | None
    limit: float
    is_relative: bool = False
    is_default: bool = False


@dataclass(frozen=True)
class Demand:
    """A rule applied to one figure of one class, or of all classes together."""

    rule: Rule
    figure: Figure
    class_id: int | None
    label: str

    @property
    def quantity(self) -> Quantity:
        return Quantity(self.figure, self.class_id)


def parse_rules(options: Options) -> list[Rule]:
    kinds: dict[Kind, tuple[str, ...]] = {"min": options.min or (), "max_drop": options.max_drop or ()}
    return [_parse(kind, text) for kind, texts in kinds.items() for text in texts]


def _parse(kind: Kind, text: str) -> Rule:
    metric, _, value = (part.strip() for part in text.rpartition("="))
    name, slash, class_name = metric.partition("/")
    place, names = f"{flag_of(kind)} {text}", list(dict.fromkeys(figure.name for figure in FIGURES))
    if not metric:
        raise SettingsError(f"{place}: a rule is METRIC=VALUE, such as max_f1=0.01.")
    if name not in names:
        raise SettingsError(
            f"{place}: there is no metric {name!r}.{suggestion(name, names)}\nThere are {', '.join(names)}."
        )
    is_relative = kind == "max_drop" and value.endswith("%")
    try:
        limit = float(value.removesuffix("%")) / 100 if is_relative else float(value)
    except ValueError:
        limit = -1
    if not 0 <= limit <= 1:
        percentage = ", or a percentage of the baseline such as 2%" * (kind == "max_drop")
        raise SettingsError(f"{place}: the value must be a number from 0 to 1{percentage}.")
    return Rule(kind, name, class_name if slash else None, limit, is_relative)


def default_rules(baseline: Summary) -> list[Rule]:
    figures = [figure for figure in figures_in(baseline) if figure.is_default]
    if not figures:
        raise ComparisonError(
            "The baseline has no figure with a default rule. Give a rule, or make it with `evalkit eval`."
        )
    return [Rule("max_drop", figure.name, None, DEFAULT_MAX_DROP, is_default=True) for figure in figures]


def demands_of(
    rules: list[Rule], candidate: Summary, baseline: Summary | None, least_targets: int, notes: list[str]
) -> list[Demand]:
    demands = []
    for rule in rules:
        figure = _figure_of(rule, candidate, baseline)
        if rule.class_name is None:
            demands.append(Demand(rule, figure, None, rule.name))
            continue
        classes = named_classes(candidate, baseline, figure.section)
        chosen = (
            _well_covered(rule, classes, least_targets, notes) if rule.class_name == WILDCARD else _named(rule, classes)
        )
        demands += [Demand(rule, figure, class_id, f"{rule.name}/{classes[class_id][0]}") for class_id in chosen]
    # A class with a rule of its own is left out of the wildcard.
    named = {(demand.rule.kind, demand.quantity) for demand in demands if demand.rule.class_name != WILDCARD}
    return [
        demand
        for demand in demands
        if demand.rule.class_name != WILDCARD or (demand.rule.kind, demand.quantity) not in named
    ]


def _figure_of(rule: Rule, candidate: Summary, baseline: Summary | None) -> Figure:
    figure = next((figure for figure in figures_in(candidate) if figure.name == rule.name), None)
    if figure is None:
        cause = "The baseline has" if rule.is_default else "A rule asks for"
        has = ", ".join(figure.name for figure in figures_in(candidate)) or "nothing that can be gated"
        raise ComparisonError(f"{cause} {rule.name}, but the candidate has no such figure. It has {has}.")
    if rule.kind == "max_drop" and (baseline is None or figure not in figures_in(baseline)):
        remedy = f"Make it with `evalkit eval{' --ap' * (figure.section == 'ap')}`"
        raise ComparisonError(f"A rule limits the drop of {rule.name}, but the baseline has no such figure. {remedy}.")
    if rule.class_name is not None and not figure.per_class:
        raise SettingsError(f"{rule.name}/{rule.class_name}: {rule.name} has no figure for each class.")
    return figure


def _named(rule: Rule, classes: dict[int, tuple[str, float]]) -> list[int]:
    known = {str(class_id): class_id for class_id in classes} | {name: key for key, (name, _) in classes.items()}
    name = str(rule.class_name)
    if name not in known:
        raise SettingsError(f"{rule.name}/{name}: there is no such class.{suggestion(name, known)}")
    return [known[name]]


def _well_covered(rule: Rule, classes: dict[int, tuple[str, float]], least_targets: int, notes: list[str]) -> list[int]:
    chosen = [class_id for class_id, (_, count) in classes.items() if count >= least_targets]
    if not chosen:
        raise SettingsError(
            f"{rule.name}/*: no class has {least_targets} targets. Lower --min-targets, or name a class."
        )
    if passed_over := [f"{name} ({count:g})" for name, count in classes.values() if count < least_targets]:
        notes.append(f"Wildcards pass over classes with fewer than {least_targets} targets: {', '.join(passed_over)}.")
    return chosen
