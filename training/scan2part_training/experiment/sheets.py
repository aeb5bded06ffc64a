"""Tables that set the scores of several experiments side by side, and their text in other programs' formats."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scan2part_training.metrics.scores import Table
from scan2part_training.metrics.spread import Mean, as_text, deviations

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\, these would start its arguments
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"},
}


@dataclass(frozen=True)
class Sheet:
    title: str
    table: Table
    departures: list[str]
    """What a reader must know of these figures, such as how their making differs from the paper's."""

    def to_json(self) -> dict[str, Any]:
        """If any cell is a mean over seeds, `std` is a table of the same form with the deviations."""
        has_means = any(isinstance(cell, Mean) for row in self.table for cell in row)
        return vars(self) | ({"std": deviations(self.table)} if has_means else {})


def as_markdown(sheet: Sheet) -> str:
    def escaped(cell: Any) -> str:
        text = _one_line(cell).replace("&", "&amp;").replace("<", "&lt;")
        return re.sub(r"[\\`*\[\]|~$#>]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

    heading, *rows = [[escaped(cell) for cell in row] for row in sheet.table]
    lines = [f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)]
    notes = [f"- {escaped(note)}" for note in sheet.departures]
    return "\n".join([f"## {escaped(sheet.title)}", "", *lines, "", *notes]).strip() + "\n"


def as_latex(sheet: Sheet) -> str:
    """It needs the package booktabs."""

    def escaped(cell: Any) -> str:
        return _one_line(cell).translate(str.maketrans(_LATEX))

    heading, *rows = [" & ".join(map(escaped, row)) + r" \\" for row in sheet.table]
    columns = "".join("r" if _holds(float, column) else "l" for column in zip(*sheet.table, strict=True))
    lines = [
        *(r"\begin{table}", r"\centering", rf"\caption{{{escaped(sheet.title)}}}", rf"\begin{{tabular}}{{{columns}}}"),
        *(r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"),
        *(f"% {_one_line(note)}" for note in sheet.departures),
    ]
    return "\n".join(lines) + "\n"


def as_csv(sheet: Sheet) -> str:
    """Only the table, with unrounded numbers. A column of means is followed by one of deviations."""

    def inert(cell: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    columns = []
    for heading, *cells in zip(*sheet.table, strict=True):
        columns.append([heading, *cells])
        if _holds(Mean, cells):
            columns.append([f"{heading} std", *deviations(cells)])
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(inert, row) for row in zip(*columns, strict=True)
    )
    return text.getvalue()


FORMATS: dict[str, Callable[[Sheet], str]] = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}


def _one_line(cell: Any) -> str:
    return " ".join(as_text(cell).split())


def _holds(kind: type, cells: Sequence[Any]) -> bool:
    return any(isinstance(cell, kind) for cell in cells)
