"""A program as a workbook of live formulas. A row holds its inputs, its answers, then one cell for each step.

An error value plays the part of NaN. No text of the user's is ever part of a formula.
"""

from typing import Any, BinaryIO

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.graph import ELEMENTWISE, Node, in_order, inlined
from shoal.exporting.judging import without_intervals
from shoal.exporting.program import Column, Mapping
from shoal.exporting.python_file import evaluate
from shoal.runtime.workbooks import new_workbook

_MOST_COLUMNS, _MOST_NUMBERS = 16_384, 500_000
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 20_000, 6, 100  # that come ready to fill in
_RED = {"bg_color": "#FFC7CE", "font_color": "#9C0006"}
_CHECKS = (  # for each status in turn
    *("No answer: fill the empty cells", "ok", "ok, but outside the range", "ok, but a missing value was imputed"),
    *("ok, but a level is new", "Unlike the training rows", "Far outside the training range"),
)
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
        self.first = len(program.columns) + len(_shown(program)) + 1
        results = [node for name, node in program.graphs.items() if name != "far"]
        self.steps: list[tuple[str, Array]] = []
        self.tables: list[list[Any]] = []
        self.cells: dict[int, list[str]] = {}
        self.ranges: dict[int, str] = {}
        self.values, inline = evaluate(results, x), inlined(results)
        nodes = in_order(results)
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


def _unreadable(program: Mapping, layout: _Layout) -> str:
    """The number of cells of the wrong type. Text where a number belongs must not pass for a gap."""
    kinds, read = np.array([column.kind for column in program.columns]), next(iter(layout.ranges.values()))
    cells = f"A{_ROW}:{xl_col_to_name(len(kinds) - 1)}{_ROW}"
    numeric, truths = (
        layout.store([np.isin(kinds, own).astype(int).tolist()])[0] for own in (["number", "date"], ["boolean"])
    )
    count = f'SUMPRODUCT({numeric}*ISTEXT({cells})*(TRIM({cells})<>""))+SUMPRODUCT({truths}*ISNUMBER(FIND("-",{read})))'
    count += "".join(f"+(N({xl_col_to_name(j)}{_ROW})>1E6)" for j in np.flatnonzero(kinds == "date"))  # as 20240131
    return f"IF(COUNTA({cells})=0,-1,{count})"


def _shown(program: Mapping) -> list[tuple[str, str, int]]:
    """The columns of answers: each one's heading, graph and entry."""
    shown = [(program.choice_name, "choice", 0)] * bool(program.classes)
    shown += [(name, "values", k) for k, name in enumerate(program.value_names)] + [("check", "status", 0)]
    for k, name in enumerate(program.value_names) if "lower" in program.graphs else ():
        shown += [(f"{end}_{name.removeprefix('predicted_')}", end, k) for end in ("lower", "upper")]
    return shown + [("novelty", "novelty", 0)] * ("novelty" in program.graphs)


def _laid_out(program: Mapping) -> tuple[Mapping, _Layout]:
    """Without the intervals if there is no room for them."""
    typical = [column.typical for column in program.columns]
    try:
        return program, _Layout(program, np.array([typical, [np.nan] * len(typical)]))
    except ParameterError:
        if "lower" not in program.graphs:
            raise
    return _laid_out(without_intervals(program))


def _answers(program: Mapping, layout: _Layout) -> list[tuple[str, Any]]:
    """Their formulas, with the results for the example row and for an empty one. The last is hidden."""
    wrong, found = f"{xl_col_to_name(layout.first - 1)}{_ROW}", []
    for _, name, k in _shown(program):
        node = program.graphs[name]
        cell, example = layout.cells[node.birth][k], float(layout.values[node.birth][0, k])
        shown: Any = example
        if name in ("choice", "status"):
            labels, first = (program.classes, 1) if name == "choice" else (_CHECKS, 2)
            cell = f"INDEX({layout.block([[label] for label in labels])},{cell}+{first})"
            shown = labels[int(example) + first - 1]
        otherwise = f'IF({wrong}>0,"A cell has the wrong type","")' if name == "status" else '""'
        found.append((f"IF({wrong}=0,{cell},{otherwise})", (shown, "")))
    return [*found, (_unreadable(program, layout), (0, -1))]


def _looks(program: Mapping, layout: _Layout) -> list[dict[str, Any]]:
    """Of the answers, which show about five digits of the example's."""
    ends = [layout.values[node.birth][0] for node in program.having("values", "lower", "upper").values()]
    sizes = np.nan_to_num(np.abs(ends)).max(axis=0) if program.meaning != "probabilities" else np.full(len(ends[0]), 10)
    looks = []
    for _, name, k in _shown(program):
        digits = 2 if name == "novelty" else int(np.clip(4 - np.floor(np.log10(sizes[k] or 1)), 0, 20))
        is_text = name in ("choice", "status")
        looks.append(
            {"align": "center"}
            if is_text
            else {"num_format": f"0.{'0' * digits}".rstrip("."), "indent": 1, "align": "right"}
        )
    return looks


def _write_inputs(book: Any, sheet: Any, program: Mapping, layout: _Layout, n_rows: int) -> None:
    """Shaded cells that tell their range when they are picked, and turn red outside it."""
    entry, red = (
        {"bg_color": "#FFF8DC", "border": 1, "border_color": "#D9D9D9", "align": "center"},
        book.add_format(_RED),
    )
    for j, column in enumerate(program.columns):
        look = book.add_format(entry | {"num_format": {"date": "yyyy-mm-dd", "text": "@"}.get(column.kind, "General")})
        shift, cell = _EPOCH * (column.kind == "date"), f"{xl_col_to_name(j)}2"
        for n in range(1, 1 + n_rows):
            sheet.write_blank(n, j, None, look)
        if column.levels:
            sheet.write_string(1, j, column.levels[0], look)
            choices = "=" + layout.block([[level] for level in column.levels])
            sheet.data_validation(1, j, n_rows, j, {"validate": "list", "source": choices, "error_type": "warning"})
        elif np.isfinite(column.typical) and column.kind != "text":
            sheet.write_number(1, j, column.typical + shift, look)
        if column.range and column.span:
            low, high = (_number(end + shift) for end in column.range)
            sheet.data_validation(1, j, n_rows, j, {"validate": "any", "input_message": f"Trained on {column.span}"})
            outside = f"=AND(ISNUMBER({cell}),OR({cell}<{low},{cell}>{high}))"
            sheet.conditional_format(1, j, n_rows, j, {"type": "formula", "criteria": outside, "format": red})


def _write_ranges(book: Any, sheet: Any, program: Mapping) -> None:
    head, date = (
        book.add_format({"bold": True, "bottom": 1}),
        book.add_format({"num_format": "yyyy-mm-dd", "align": "left"}),
    )
    sheet.write_row(0, 0, ["input", "trained from", "to", "levels"], head)
    sheet.set_column(0, 0, min(max(len(column.name) + 2 for column in program.columns) + 6, 40))
    sheet.set_column(1, 2, 18, book.add_format({"align": "left"}))
    sheet.set_column(3, 3, 60)
    sheet.fit_to_pages(1, 0)
    for n, column in enumerate(program.columns, 1):
        sheet.write_string(n, 0, column.name)
        for j, end in enumerate(column.range or (), 1):
            sheet.write_number(n, j, end + _EPOCH * (column.kind == "date"), date if column.kind == "date" else None)
        sheet.write_string(n, 3, ", ".join(column.levels)[:32_000])
    notes = [
        "Type into the shaded cells of Predict. An empty cell is a missing value, and a red one is outside its range."
    ]
    notes += [f"{program.level * 100:g}% of new observations should lie between lower and upper."] * (
        "lower" in program.graphs
    )
    notes += ["Novelty is the share of the training rows that are more usual than this one."] * (
        "novelty" in program.graphs
    )
    notes += ["The working is in hidden columns. For more rows, copy a whole row down.", *program.notes]
    sheet.write_column(len(program.columns) + 2, 0, notes)


def write_workbook(program: Mapping, file: BinaryIO) -> Mapping:
    """Returns the program that it had room for."""
    program, layout = _laid_out(program)
    formulas, n_inputs = [*_answers(program, layout), *layout.steps], len(program.columns)
    n_rows = int(np.clip(_CELLS // len(formulas), _FEWEST_ROWS, _MOST_ROWS))
    with new_workbook(file) as book:
        sheet, ranges, weights = map(book.add_worksheet, ("Predict", "Ranges", "Weights"))
        head = book.add_format({"bold": True, "text_wrap": True, "bottom": 1, "align": "center"})
        looks = dict(enumerate(map(book.add_format, _looks(program, layout)), n_inputs))
        for j, name in enumerate(
            [*(column.name for column in program.columns), *(each[0] for each in _shown(program))]
        ):
            sheet.write_string(0, j, name, head)
            sheet.set_column(j, j, min(max(len(name) + 2, 30 if name == "check" else 12), 36))
        sheet.set_column(layout.first - 1, n_inputs + len(formulas) - 1, options={"hidden": True, "level": 1})
        sheet.freeze_panes(1, 0)
        sheet.print_area(0, 0, n_rows, layout.first - 2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        check = f"${xl_col_to_name(n_inputs + bool(program.classes) + len(program.value_names))}2"
        grave = {
            "type": "formula",
            "criteria": f'=AND({check}<>"",LEFT({check},2)<>"ok")',
            "format": book.add_format(_RED),
        }
        sheet.conditional_format(1, n_inputs, n_rows, layout.first - 2, grave)
        _write_inputs(book, sheet, program, layout, n_rows)
        _write_ranges(book, ranges, program)
        for n in range(1, 1 + n_rows):
            for j, (formula, results) in enumerate(formulas, n_inputs):
                shown = results[min(n - 1, 1)]
                shown = "#N/A" if isinstance(shown, float) and not np.isfinite(shown) else shown
                sheet.write_formula(n, j, "=" + formula.replace(_ROW, str(n + 1)), looks.get(j), shown)
        for n, cells in enumerate(layout.tables):
            for j, value in enumerate(cells):
                (weights.write_string if isinstance(value, str) else weights.write)(n, j, value)
        book.set_properties({"title": program.title})
    return program
