"""The columns of a path's CSV, as spreadsheets and test machines save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from rvefactory.config.loading import MAX_ROWS, MAX_STRAIN
from rvefactory.errors import InputError
from rvefactory.settings import choices
from rvefactory.tensors.components import NAMES

GRADIENT = tuple(f"F_{row}{column}" for row in "xyz" for column in "xyz")
STRAINS = (*(f"eps_{name}" for name in NAMES), *(f"gamma_{name}" for name in NAMES[3:]))
STRESSES = tuple(f"sig_{name}" for name in NAMES)
LOADS = (*STRAINS, *STRESSES, *GRADIENT)
COLUMNS = ("time", *LOADS, "dissipation", "path")
COUNTERS = ("", "step", "increment", "index", "row")
STRAIN_UNITS = (
    dict.fromkeys(("", "-", "1", "strain", "m/m", "mm/mm", "in/in", "rad", "none"), 1.0)
    | dict.fromkeys(("%", "percent"), 1e-2)
    | dict.fromkeys(("mm/m", "‰"), 1e-3)
    | dict.fromkeys(("microstrain", "με", "ue", "μm/m", "um/m"), 1e-6)
)
MAX_BYTES = 500 * MAX_ROWS
TITLE_LINES = 200
COMMENT = re.compile(r"#(?!N/A|\S+[!?]$|#+$)")
"""Starts with #, and is no spreadsheet's error value, such as #DIV/0!"""
NUMBER = re.compile(r"[-+\u2212]?([.,]?\d|nan$|inf)", re.IGNORECASE)
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True)
class Table:
    file: Path
    columns: dict[str, np.ndarray]
    """By their names in COLUMNS. Strains are plain ratios, and `path` is text."""
    lines: np.ndarray
    """The line of the file on which each row stands."""

    def refuse(self, wrong: np.ndarray, cause: str) -> None:
        """Name the first row for which `wrong` holds."""
        if wrong.any():
            raise InputError(f"{self.file}, line {self.lines[wrong.argmax()]}: {cause}")


def read_table(file: Path, header: Sequence[str] | None = None) -> Table:
    """`header` names the columns of a file that has no names of its own."""
    text = _read_lines(file)
    if header is None:
        start, separator, header = _find_header(file, text)
    else:
        start, separator = 0, _separator(next((line for line in text if line.strip()), ""))
    names, units = map(list, zip(*map(_name_and_unit, header), strict=True))
    lines: list[int] = []
    rows: list[list[str]] = []
    for line, cells in _rows(file, text, start, separator):
        if len(cells) < len(names) or any(cells[len(names) :]):
            _check_width(file, line, cells, names)
            cells += [""] * len(names)
        if not rows and _are_units(cells):
            units = [cell.strip("[]()") or unit for cell, unit in zip(cells, units, strict=False)]
        else:
            lines.append(line)
            rows.append(cells)
    if not rows:
        raise InputError(f"{file} has no rows of numbers")
    _check_names(file, names, rows[0])
    texts = {name: [row[at] for row in rows] for at, name in enumerate(names) if name in COLUMNS}
    table = Table(
        file, {"path": np.array(texts.pop("path"))} if "path" in texts else {}, np.array(lines)
    )
    _check_decimal_marks(table, texts, separator)
    for name, cells in texts.items():
        table.columns[name] = _numbers(table, name, cells, units[names.index(name)])
    return table


def _read_lines(file: Path) -> list[str]:
    too_long = f"{file} is past the limit of {MAX_ROWS:,} rows or {MAX_BYTES:,} bytes"
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(too_long)
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = list(islice(stream, MAX_ROWS + TITLE_LINES + 1))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if len(text) > MAX_ROWS + TITLE_LINES:
        raise InputError(too_long)
    return text


def _separator(line: str) -> str:
    return next((mark for mark in "\t;|," if mark in line), " ")


def _rows(
    file: Path, text: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that is neither blank nor a comment."""
    reader = csv.reader(islice(text, start, None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not COMMENT.match(cells[0]):
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{file}, line {start + reader.line_num}: {error}") from None


def _find_header(file: Path, text: list[str]) -> tuple[int, str, list[str]]:
    """The last line that names a load before the numbers begin: a title may mention one too."""
    found = None
    for number, line in enumerate(text[:TITLE_LINES], 1):
        separator = _separator(line)
        line = line.lstrip("# ")  # numpy.savetxt writes the header as a comment
        if separator == " ":
            line = re.sub(r" +(?=[\[(])", "", line)
        cells = next(_rows(file, [line], 0, separator), (0, []))[1]
        names = [_name_and_unit(cell)[0] for cell in cells]
        is_comment = text[number - 1].startswith("#") and not {*names} <= {*COLUMNS, *COUNTERS}
        if any(name in LOADS for name in names) and not is_comment:
            found = number, separator, cells
        elif found and any(map(NUMBER.match, cells[:2])):
            break
    if found is None:
        raise InputError(
            f"{file} has no header that names a strain or a stress. It should be a UTF-8 CSV file "
            "with columns such as time, eps_xx, gamma_xy, sig_yy or F_xy"
        )
    return found


def _name_and_unit(heading: str) -> tuple[str, str]:
    """`Eps 21 (%)` is eps_xy in percent."""
    name, unit = re.split(r"[\[(/]|(?=%)|$", heading, maxsplit=1)
    name = name.strip().lower()
    if parts := re.fullmatch(r"(eps|gamma|sig|f)(?:ilon|ma)?[-_ .]?([xyz1-3]{2})", name):
        axes = parts[2].translate(str.maketrans("123", "xyz"))
        name = f"F_{axes}" if parts[1] == "f" else f"{parts[1]}_{min(axes)}{max(axes)}"
    return ("time" if name == "t" else name), unit.strip(" ])")


def _check_names(file: Path, names: list[str], first_row: list[str]) -> None:
    for name, cell in zip(names, first_row, strict=False):
        # Remarks are skipped, but skipping a misspelt load would silently hold it at zero.
        if name not in COLUMNS and name not in COUNTERS and NUMBER.match(cell):
            raise InputError(f"{file}: unknown column '{name}'. {choices(name, COLUMNS)}")
        if name in COLUMNS and names.count(name) > 1:
            raise InputError(f"{file}: the column {name} appears twice")
        if name.startswith("gamma") and (other := name.replace("gamma", "eps")) in names:
            raise InputError(f"{file}: {name} and {other} are the same component; keep one")


def _check_width(file: Path, line: int, cells: list[str], names: list[str]) -> None:
    if len(cells) > len(names) or any(name in COLUMNS for name in names[len(cells) :]):
        hint = " (decimal commas need semicolons between columns)" * (len(cells) > len(names))
        raise InputError(
            f"{file}, line {line}: {len(cells)} values under {len(names)} columns{hint}"
        )


def _are_units(cells: list[str]) -> bool:
    numeric = [cell for cell in cells if NUMBER.match(cell)]
    # The unit of a strain is sometimes written 1, but then beside others.
    return not numeric or ({*numeric} == {"1"} and any(map(str.isalpha, cells)))


def _check_decimal_marks(table: Table, texts: dict[str, list[str]], separator: str) -> None:
    """A comma is a decimal mark, unless it or a point may be a thousands separator."""
    commas = [
        (row, cell)
        for cells in texts.values()
        if "," in "".join(cells)
        for row, cell in enumerate(cells)
        if "," in cell
    ]
    if not commas:
        return
    points = any("." in "".join(cells) for cells in texts.values())
    if points or (separator != ";" and all(THOUSANDS.fullmatch(cell) for _, cell in commas)):
        row, cell = min(commas)
        raise InputError(
            f"{table.file}, line {table.lines[row]}: '{cell}' is ambiguous in this file. "
            "Save it with one decimal mark throughout, and without thousands separators"
        )


def _numbers(table: Table, name: str, cells: list[str], unit: str) -> np.ndarray:
    scale = STRAIN_UNITS.get(unit.casefold()) if name in STRAINS else 1.0
    if scale is None:
        raise InputError(
            f"{table.file}: {name} is in '{unit}', which is no unit of strain. "
            f"Allowed: {', '.join(filter(None, STRAIN_UNITS))}"
        )
    joined = "\0".join(cells).replace(",", ".").replace("\u2212", "-")
    if name in STRAINS and joined.count("%") == len(cells):
        joined, scale = joined.replace("%", ""), 1e-2
    values = np.fromiter(map(_number, joined.split("\0")), float, len(cells))
    wrong = ~np.isfinite(values)
    cell = cells[wrong.argmax()]
    table.refuse(wrong, f"{name} is {f'{cell!r:.60}' if cell else 'empty'}, not a finite number")
    if name in STRAINS and not unit and scale == 1:
        large = np.abs(values) >= MAX_STRAIN
        table.refuse(
            large,
            f"a strain of {values[large.argmax()]:g} looks like a percentage. If it is one, head "
            f"its column {name} (%); if it is not, {name} (mm/mm)",
        )
    return scale * values


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
