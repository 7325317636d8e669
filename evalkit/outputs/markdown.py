"""The gate's verdict for a pull request or a CI step summary."""

import html
import re
from collections.abc import Iterable, Sequence

from evalkit.outputs import verdict_text
from evalkit.outputs.text import counted, printable
from evalkit.results import Summary

# Markup, maths, emoji codes, mentions and whatever starts a link. An underscore inside a word is none of these.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#@!{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+]", re.IGNORECASE)
_MOST_OPEN_ROWS = 15


def _text(text: str) -> str:
    return html.escape(_SPECIAL.sub(r"\\\g<0>", printable(text)), quote=False)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    rule = [":--" if index < text_columns else "--:" for index in range(len(columns))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, rule, *rows))


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def markdown_bytes(summary: Summary) -> bytes:
    gate = summary.gate
    assert gate is not None
    blocks = [f"### {'⚠️' if gate.error else '✅' if gate.passed else '❌'} {verdict_text.headline(gate)}"]
    if gate.error is not None:
        blocks.append("Error: " + " ".join(map(_text, gate.error.split("\n"))))
    else:
        against = f" against {_text(gate.baseline.files[0])}" if gate.baseline and gate.baseline.files else ""
        name = _text("".join(summary.dump.files[:1]))
        blocks.append(f"Candidate {name}{against}, on {counted(summary.dump.n_images, 'image')}.")
        checks = verdict_text.failures_first(gate)
        rows = [
            ["✅" if check.passed else "❌", _text(check.metric), *verdict_text.check_cells(check)[1:]]
            for check in checks
        ]
        n_open = max(sum(not check.passed for check in checks), _MOST_OPEN_ROWS)
        columns = ["", *verdict_text.COLUMNS]
        blocks.append(_table(columns, rows[:n_open], 2))
        if rows[n_open:]:
            blocks.append(_folded(f"{len(rows) - n_open:,} more that passed", _table(columns, rows[n_open:], 2)))
        if remarks := [*verdict_text.remarks(gate), *(f"Warning: {text}" for text in summary.warnings)]:
            blocks.append("\n".join(f"- {_text(remark)}" for remark in remarks))
        for title, cells in verdict_text.loss_tables(gate).items():
            escaped = (list(map(_text, row)) for row in cells)
            blocks.append(_folded(title, _table(["Name", "measure", "baseline", "candidate"], escaped, 2)))
    return ("\n\n".join(blocks) + "\n").encode()
