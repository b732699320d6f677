"""A program as a workbook of live formulas. A row holds its inputs, its answers, then one cell for each step.

An error value plays the part of NaN. No text of the user's is ever part of a formula.
"""

from typing import Any, BinaryIO

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.graph import ELEMENTWISE, Node, in_order, inlined
from shoal.exporting.program import Column, Mapping
from shoal.exporting.python_file import evaluate
from shoal.runtime.workbooks import new_workbook

_MOST_COLUMNS, _MOST_NUMBERS, _MOST_ROWS = 16_384, 500_000, 100
_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
_FORMS = {
    **{"add": "({}+{})", "subtract": "({}-{})", "multiply": "({}*{})", "divide": "({}/{})", "power": "POWER({},{})"},
    **{"less": "IF({}<{},1,0)", "less_equal": "IF({}<={},1,0)", "equal": "IF({}={},1,0)", "where": "IF({}<>0,{},{})"},
    **{"minimum": "MIN({},{})", "maximum": "MAX({},{})", "isnan": "IF(ISERROR({}),1,0)"},
    **{"log": "LN({})", "absolute": "ABS({})", "floor": "INT({})"},
}
_ROW = "§"  # stands for the number of the row that a formula is in


def _number(value: float) -> str:
    return f"({float(value)!r})".upper() if np.isfinite(value) else "NA()"


class _Layout:
    """The formulas of one row, each with its values for the example row and for an empty one."""

    def __init__(self, program: Mapping, x: Array) -> None:
        self.first = len(program.columns) + len(program.value_names) + bool(program.classes) + 1
        self.steps: list[tuple[str, Array]] = []
        self.tables: list[list[Any]] = []
        self.cells: dict[int, list[str]] = {}
        self.ranges: dict[int, str] = {}
        self.values, inline = evaluate(program.results, x), inlined(program.results)
        nodes = in_order(program.results)
        if sum(node.data.size for node in nodes if node.op in ("affine", "row")) > _MOST_NUMBERS:
            raise self._too_large()
        for node in nodes:
            self.cells[node.birth] = (
                self._formulas(node)
                if node.op != "input"
                else [self._reading(*pair) for pair in enumerate(program.columns)]
            )
            if node.op not in ("constant", "take", "join") and node.birth not in inline:
                self._range(node)

    @staticmethod
    def _too_large() -> ParameterError:
        return ParameterError(
            "This model is too large for a worksheet. Make one small network of it with shoal.distill or "
            "`shoal distill`, and export that."
        )

    def store(self, rows: list[list[Any]], skip: int = 0) -> list[str]:
        """Put rows on the sheet of weights. Returns each one's range, without its first `skip` cells."""
        first, last = len(self.tables) + 1, xl_col_to_name(len(rows[0]) - 1)
        if len(rows[0]) > _MOST_COLUMNS:
            raise self._too_large()
        self.tables += rows
        return [f"Weights!${xl_col_to_name(skip)}${n}:${last}${n}" for n in range(first, first + len(rows))]

    def block(self, rows: list[list[Any]], column: int | None = None) -> str:
        """Store the rows, and return their range, or that of one column."""
        self.store(rows)
        left, right = map(xl_col_to_name, (0, len(rows[0]) - 1) if column is None else (column, column))
        return f"Weights!${left}${len(self.tables) - len(rows) + 1}:${right}${len(self.tables)}"

    def _range(self, node: Node) -> str:
        """The node's entries, in cells side by side."""
        if node.birth not in self.ranges:
            first = self.first + len(self.steps)
            if first + node.size > _MOST_COLUMNS:
                raise self._too_large()
            self.steps += zip(
                self.cells[node.birth], np.broadcast_to(self.values[node.birth], (2, node.size)).T, strict=True
            )
            cells = self.cells[node.birth] = [f"{xl_col_to_name(first + k)}{_ROW}" for k in range(node.size)]
            self.ranges[node.birth] = f"{cells[0]}:{cells[-1]}"
        return self.ranges[node.birth]

    def _reading(self, j: int, column: Column) -> str:
        cell = f"{xl_col_to_name(j)}{_ROW}"
        number = f"IF(ISNUMBER({cell}),{cell}{f'-{_EPOCH}' if column.kind == 'date' else ''},NA())"
        if column.kind not in ("text", "boolean"):
            return number
        # Codes are stored plus 2, with 1 for a gap, so that 0 is left for a word that is not listed.
        words = self.block(
            [[word, 1 if np.isnan(code) else code + 2] for word, code in column.words.items() if word] or [["", 1]], 0
        )
        codes, typed = words.replace("$A$", "$B$"), f'TRIM(SUBSTITUTE({cell}&"",CHAR(10)," "))'
        exact, loose = (f"SUMPRODUCT(MAX(EXACT({words},{each})*{codes}))" for each in (typed, f"LOWER({typed})"))
        code = f'IF(OR({typed}="",{exact}=1),NA(),IF({exact}>0,{exact}-2,MAX({loose},1)-2))'
        if column.kind == "text":
            return code
        return f"IF(ISLOGICAL({cell}),IF({cell},1,0),IF(ISNUMBER({cell}),IF({cell}*({cell}-1)=0,{cell},-1),{code}))"

    def _formulas(self, node: Node) -> list[str]:
        op, given = node.op, [self.cells[each.birth] for each in node.arguments]
        if op in ELEMENTWISE:
            form = _FORMS.get(op, op.upper() + "({})")
            return [form.format(*(each[k % len(each)] for each in given)) for k in range(node.size)]
        if op == "constant":
            return list(map(_number, node.data))
        if op == "take":
            return [given[0][k] for k in node.data]
        if op == "join":
            return [cell for each in given for cell in each]
        if op == "row":
            table = self.block(node.data.tolist())
            return [f"INDEX({table},{given[0][0]}+1,{k + 1})" for k in range(node.size)]
        cells = self._range(node.arguments[0])
        if op == "affine":
            rows = self.store(node.data.tolist(), skip=1)
            return [f"Weights!$A${weights.rpartition('$')[2]}+SUMPRODUCT({cells},{weights})" for weights in rows]
        return [{"sum": f"SUM({cells})", "largest": f"MAX({cells})", "argmax": f"MATCH(MAX({cells}),{cells},0)-1"}[op]]


def _status(program: Mapping, layout: _Layout) -> str:
    """Empty for an empty row. Text where a number belongs must not pass for a gap."""
    kinds, last = np.array([column.kind for column in program.columns]), xl_col_to_name(len(program.columns) - 1)
    cells, read = f"A{_ROW}:{last}{_ROW}", next(iter(layout.ranges.values()))
    numeric, truths, texts = (
        layout.store([np.isin(kinds, own).astype(int).tolist()])[0]
        for own in (["number", "date"], ["boolean"], ["text"])
    )
    typed = f'SUMPRODUCT({numeric}*ISTEXT({cells})*(TRIM({cells})<>""))'
    unknown = f'SUMPRODUCT({{}}*ISNUMBER(FIND("-",{read})))'
    unread, new = (unknown.format(own) for own in (truths, texts))
    unread += "".join(f"+(N({xl_col_to_name(j)}{_ROW})>1E6)" for j in np.flatnonzero(kinds == "date"))  # as 20240131
    fine = f'IF({new}>0,"ok, but a level is new","ok")'
    return f'IF(COUNTA({cells})=0,"",IF({typed}+{unread}>0,"A cell has the wrong type",{fine}))'


def write_workbook(program: Mapping, file: BinaryIO) -> None:
    typical = [column.typical for column in program.columns]
    layout = _Layout(program, np.array([typical, [np.nan] * len(typical)]))
    status, check = _status(program, layout), f"{xl_col_to_name(layout.first - 1)}{_ROW}"
    answers = list(
        zip(layout.cells[program.values.birth], layout.values[program.values.birth][0].tolist(), strict=True)
    )
    if program.choice is not None:
        labels = layout.block([[label] for label in program.classes])
        example = int(layout.values[program.choice.birth][0, 0])
        answers.insert(0, (f"INDEX({labels},{layout.cells[program.choice.birth][0]}+1)", program.classes[example]))
    guarded = [(f'IF(LEFT({check},2)="ok",{cell},"")', (value, "")) for cell, value in answers]
    formulas: list[tuple[str, Any]] = [*guarded, (status, ("ok", "")), *layout.steps]
    n_inputs, n_rows = len(program.columns), int(np.clip(20_000 // len(formulas), 2, _MOST_ROWS))
    with new_workbook(file) as book:
        sheet, weights = book.add_worksheet("Predict"), book.add_worksheet("Weights")
        head = book.add_format({"bold": True, "text_wrap": True, "bottom": 1})
        entry = {"bg_color": "#FFF8DC", "border": 1, "border_color": "#D9D9D9"}
        names = [
            *(column.name for column in program.columns),
            *([program.choice_name] if program.classes else []),
            *program.value_names,
            "check",
        ]
        note = "The working is in the hidden columns. For more rows, copy a whole row down."
        for j, name in enumerate([*names, note]):
            is_name = j < len(names)
            sheet.write_string(0, j if is_name else len(formulas) + n_inputs, name, head if is_name else None)
            sheet.set_column(j, j, min(max(len(name) + 2, 22 if name == "check" else 12), 30))
        sheet.set_column(layout.first, n_inputs + len(formulas) - 1, options={"hidden": True, "level": 1})
        sheet.freeze_panes(1, 0)
        for j, column in enumerate(program.columns):
            look = book.add_format(
                entry | {"num_format": {"date": "yyyy-mm-dd", "text": "@"}.get(column.kind, "General")}
            )
            for n in range(1, 1 + n_rows):
                sheet.write_blank(n, j, None, look)
            if column.levels:
                sheet.write_string(1, j, column.levels[0], look)
                choices = "=" + layout.block([[level] for level in column.levels])
                sheet.data_validation(1, j, n_rows, j, {"validate": "list", "source": choices, "error_type": "warning"})
            elif np.isfinite(column.typical) and column.kind != "text":
                sheet.write_number(1, j, column.typical + _EPOCH * (column.kind == "date"), look)
        for n in range(1, 1 + n_rows):
            for j, (formula, results) in enumerate(formulas, n_inputs):
                shown = results[min(n - 1, 1)]
                shown = "#N/A" if isinstance(shown, float) and not np.isfinite(shown) else shown
                sheet.write_formula(n, j, "=" + formula.replace(_ROW, str(n + 1)), None, shown)
        for n, cells in enumerate(layout.tables):
            for j, value in enumerate(cells):
                (weights.write_string if isinstance(value, str) else weights.write)(n, j, value)
        book.set_properties({"title": program.title})
