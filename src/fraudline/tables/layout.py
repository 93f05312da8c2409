"""Find the table within a sheet of cells: below any title, above any total, without empty rows."""

import re
from collections.abc import Sequence

import polars as pl

from fraudline.errors import InputError
from fraudline.tables.headers import distinct_names, tidy_name

HEADER_SEARCH_ROWS = 60
_TITLE_ROWS = 8
_FOOTER_SEARCH_ROWS = 5

_VALUE = re.compile(r"[-+($€£']*\d[\d\s.,:/+\-TZeE]*[)%$€£']*")
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal)\b[^\d]*", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"```|#|\(?[\d,]+ (rows?|records?)\b|(end of|generated|exported|printed|source:|total)", re.IGNORECASE
)

Cells = Sequence[str | None]


def find_header(rows: Sequence[Cells], source: str) -> int:
    """The position of the first row that holds about as many names as any row does."""
    rows = [[tidy_name(cell) for cell in row] for row in rows]
    counts = [len({cell for cell in row if cell and not _VALUE.fullmatch(cell)}) for row in rows]
    filled = [place for place, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{source} is empty.")
    most = max(counts)
    # An exported index leaves the first header blank.
    wide = [at for at in filled if counts[at] + (counts[at] > 1 and not rows[at][0]) >= 0.75 * most]
    named = [at for at in wide if not _holds_values(rows[at])]
    if not named:
        raise InputError(
            f"{source} has no header: row {wide[0] + 1} holds values. Add a row of column names."
        )
    # A title can be as wide as a narrow table. Then an empty row sets it off.
    set_off = [at for at in named if 0 < at <= _TITLE_ROWS and at - 1 not in filled and most <= 3]
    return next((at for at in set_off if not re.search(r"\d", "".join(map(str, rows[at])))), named[0])


def _holds_values(row: Cells) -> bool:
    values = [cell for cell in row if cell and _VALUE.fullmatch(cell)]
    # Columns can be named by small numbers: a few of them, or a run such as 0, 1, 2.
    numbers = [int(cell) for cell in values if cell.isdecimal() and len(cell) <= 4]
    if len(numbers) < len(values):
        return True
    is_run = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return len(numbers) > len(row) / 5 and not is_run


def table_from_cells(
    body: pl.DataFrame, header: Cells, first_row: int, source: str, *, begins: bool = True, ends: bool = True
) -> tuple[pl.DataFrame, pl.Series]:
    """Name the columns of the cells below a header, and keep the records. Also gives their row numbers.

    `begins` and `ends` say whether the table does, where these cells are only a stretch of it.
    """
    header = [*header, *[None] * (body.width - len(header))][: body.width]
    names = distinct_names(header, source)
    body.columns = names
    rows = pl.int_range(first_row, first_row + body.height, dtype=pl.UInt32, eager=True)
    dropped = pl.concat([rows_holding(body, [None] * body.width), rows_holding(body, header)])
    if len(dropped):
        keep = ~pl.int_range(body.height, dtype=pl.UInt32, eager=True).is_in(dropped.implode())
        body, rows = body.filter(keep), rows.filter(keep)
    end = body.height
    while (
        ends
        and end > max(1, body.height - _FOOTER_SEARCH_ROWS)
        and _is_footer(body.row(end - 1), body.row(end - 2))
    ):
        end -= 1
    body = body.head(end)
    unused = [
        name
        for name, cell in zip(names, header, strict=True)
        if begins and ends and not tidy_name(cell) and _holds(body[name], None).all()
    ]
    return body.drop(unused), rows.head(end)


def rows_holding(body: pl.DataFrame, cells: Cells) -> pl.Series:
    """The positions of rows with just these cells, such as a header that is repeated on each page."""
    first, *others = zip(body, cells, strict=True)
    positions = _holds(*first).arg_true()
    for column, cell in others:
        if positions.is_empty():
            break
        positions = positions.filter(_holds(column.gather(positions), cell))
    return positions


def _holds(column: pl.Series, cell: str | None) -> pl.Series:
    wanted = (cell or "").strip()
    return (column.cast(pl.String).str.strip_chars() == wanted).fill_null(not wanted)


def _is_footer(row: Sequence[object], above: Sequence[object]) -> bool:
    cells = [text for cell in row if (text := tidy_name(cell))]
    if len(cells) == 1 < len(row) and _SIGN_OFF.match(cells[0]):
        return not cells[0].startswith("#") or " " in cells[0]  # "#1042" is an order
    words = [cell for cell in cells if not _VALUE.fullmatch(cell)]
    if not cells or words != cells[:1] or not _TOTAL.fullmatch(cells[0]):
        return False
    # A record can name the merchant "Total": it has a date, or as many cells as its neighbour.
    has_date = any(re.search(r"\d[-/:]\d", cell) for cell in cells)
    first_above = next((text for cell in above if (text := tidy_name(cell))), "")
    is_sparse = len(cells) < sum(bool(tidy_name(cell)) for cell in above)
    return not has_date and (is_sparse or bool(re.search(r"\d", first_above)))
