"""The words and cells of a verdict, the same in the terminal, Markdown, JUnit and the report."""

from evalkit.outputs.text import counted, figure_text
from evalkit.results import Check, Gate, Loss

COLUMNS = ("Metric", "baseline", "candidate", "change", "95% interval", "limit")


def headline(gate: Gate) -> str:
    if gate.error is not None:
        return "No verdict"
    n_failed = sum(not check.passed for check in gate.checks)
    total = counted(len(gate.checks), "check")
    return f"Gate passed: {total}" if gate.passed else f"Gate failed: {n_failed} of {total}"


def check_cells(check: Check) -> list[str]:
    return [
        check.metric,
        figure_text(check.baseline, 4),
        figure_text(check.candidate, 4),
        "–" if check.difference is None else f"{check.difference:+.4f}",
        "–" if check.interval is None else f"{check.interval[0]:+.4f} {check.interval[1]:+.4f}",
        f"≥ {check.limit:.4g}" if check.rule == "min" else f"{0 - check.limit:.3g}",
    ]


def check_sentence(check: Check) -> str:
    name, baseline, candidate, change, interval, _ = check_cells(check)
    if check.rule == "min":
        text = f"{name} is {candidate}; it must be at least {check.limit:g}"
    else:
        text = f"{name} went from {baseline} to {candidate} ({change}); it may drop by {check.limit:.4g}"
    text += f"; 95% interval of the change: {interval.replace(' ', ' to ')}" if check.interval else ""
    return f"{text}; {check.note}." if check.note else f"{text}."


def failures_first(gate: Gate) -> list[Check]:
    return sorted(gate.checks, key=lambda check: check.passed)


def loss_cells(loss: Loss) -> list[str]:
    digits = 0 if loss.measure == "errors" else 3
    return [str(loss.name), loss.measure, f"{loss.baseline:.{digits}f}", f"{loss.candidate:.{digits}f}"]


def loss_tables(gate: Gate) -> dict[str, list[list[str]]]:
    titled = {"Classes that lost most": gate.worst_classes, "Images that lost most": gate.worst_images}
    return {title: list(map(loss_cells, losses)) for title, losses in titled.items() if losses}


def remarks(gate: Gate) -> list[str]:
    moved = []
    if gate.recommended_confidence is not None:
        before, after = gate.recommended_confidence
        change = "stayed at" if before == after else f"moved from {before:g} to"
        moved = [f"The best confidence {change} {after:g}."]
    return [*(f"{check.metric}: {check.note}." for check in gate.checks if check.note), *moved, *gate.notes]
