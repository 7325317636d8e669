"""`thresholds.csv`: the confidence to ship, pooled and for each class. It is read back as deployed thresholds."""

import csv
import io
from contextlib import suppress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from evalkit.errors import SettingsError, first_line
from evalkit.options import suggestion
from evalkit.results import Curve, PrCurve

_POOLED = "all"
_CONFIDENCE = "recommended_confidence"
_POINT_FIELDS = ("confidence", "precision", "recall", "f1", "true_positives", "false_positives", "false_negatives")


def _as_text(name: str) -> str:
    """Stop a spreadsheet from running a class name as a formula, and a reader from dropping its leading space."""
    return "'" + name if name.startswith(("=", "+", "-", "@", "'")) or not name[:1].strip() else name


def thresholds_bytes(curve: PrCurve) -> bytes:
    asked = {"deployed": "at_confidence"} if curve.at_confidence else {}
    asked |= {name: f"at_{name}" for name in ("target_precision", "target_recall") if getattr(curve, name) is not None}

    def row(class_id: int | None, name: str, part: Curve) -> dict[str, Any]:
        start, end = part.plateau or (None, None)
        return {
            "class_id": class_id,
            "class": name,
            "target_count": part.target_count,
            "max_f1": part.max_f1,
            "confidence_at_max_f1": part.confidence_at_max_f1,
            "plateau_start": start,
            "plateau_end": end,
            _CONFIDENCE: part.recommended_confidence,
            **{field: getattr(part.at_recommended, field, None) for field in ("precision", "recall")},
            **{
                f"{prefix}_{field}": getattr(getattr(part, point), field, None)
                for prefix, point in asked.items()
                for field in (_POINT_FIELDS if prefix == "deployed" else _POINT_FIELDS[:3])
            },
        }

    rows = [
        row(None, _POOLED, curve),
        *(row(part.class_id, _as_text(name), part) for name, part in curve.classes.items()),
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def read_class_thresholds(path: str, class_names: tuple[str, ...], allow_others: bool = False) -> tuple[float, ...]:
    """Give each class's confidence. A class with an empty cell, or no row, takes the pooled row's."""
    known = {spell(name): name for spell in (_loosely, str, _as_text) for name in class_names}
    found: dict[str | None, float] = {}
    for line, row in _read_rows(path):
        name, cell = row["class"] if row["class"] in known else _loosely(row["class"]), row[_CONFIDENCE].strip()
        if None in row:
            raise SettingsError(f"{path}, line {line}: it has more cells than columns. Write decimals with a point.")
        if not cell:
            continue
        is_pooled = name == _POOLED and (name not in known or not row.get("class_id", "0").strip())
        if not is_pooled and name not in known:
            if allow_others:
                continue
            raise SettingsError(f"{path}, line {line}: the dump has no class {name!r}.{suggestion(name, class_names)}")
        if (key := None if is_pooled else known[name]) in found:
            raise SettingsError(f"{path}, line {line}: {name!r} has a second row.")
        found[key] = _confidence(cell, f"{path}, line {line}")
    if None not in found and (missing := [name for name in class_names if name not in found]):
        raise SettingsError(
            f"{path}: there is no confidence for {missing[0]!r}, and no row {_POOLED!r} to fall back on."
        )
    return tuple(found[name if name in found else None] for name in class_names)


def _loosely(name: str) -> str:
    return normalize("NFC", name).strip()


def _read_rows(path: str) -> list[tuple[int, dict[Any, str]]]:
    """Give each row with its line. Where decimals have a comma, spreadsheets save with semicolons."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            header = file.readline()
            dialect: Any = {"delimiter": max(",;\t", key=header.count), "skipinitialspace": True}
            columns = [name.strip().lower().replace(" ", "_") for name in next(csv.reader([header], **dialect))]
            reader = csv.DictReader(file, columns, restval="", **dialect)
            rows = [(reader.line_num + 1, row) for row in reader]
    except (OSError, UnicodeError, csv.Error) as error:
        raise SettingsError(f"{path}: cannot be read as UTF-8 CSV: {first_line(error)}") from None
    if not columns.count("class") == columns.count(_CONFIDENCE) == 1:
        raise SettingsError(f"{path}: its first line must name the columns class and {_CONFIDENCE}, once each.")
    return rows


def _confidence(cell: str, place: str) -> float:
    with suppress(ValueError):
        if 0 <= (confidence := float(cell.replace(",", "."))) <= 1:
            return confidence
    raise SettingsError(f"{place}: {cell!r} is not a confidence from 0 to 1.")
