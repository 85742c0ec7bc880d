"""Numbers as people and spreadsheets write them, and the codes that only look like numbers."""

import re

import polars as pl

MARKS = ("decimal point", "decimal comma")
CODE = r"^\s*(0\d+|-?\d{16,}|\+\d{8,})\s*$"  # zip codes, card and phone numbers: a float would spoil them
EITHER_MARK = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"  # 27.307 is a little over 27, or over 27 thousand
PRINTED_SCALAR = r"(?:np|numpy)\.[a-z]+\d*\(([^()]*)\)|(?:tensor|Decimal)\('?([^()\[\]',]+)[^()\[\]]*\)"

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł)"
_CODE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(id|zip|zip_?code|post_?code|postal[ _]?code|phone))$|[a-z](?:Id|ID)$"
)
_AMOUNT_NAME = re.compile(r"(?i)(^|[\W_])(n|num|count|total|sum|avg|mean|per|since)[\W_]")


def readings(text: pl.Series) -> pl.DataFrame:
    """Read -1,234.50, (5), 12 %, $3 and np.float64(0.5): a column for each of `MARKS`, null if it misfits."""
    cell = pl.col("cell")
    is_bare = text.str.contains(r"^-?[0-9.,]+$").all()
    bare = (
        cell.str.normalize("NFKC")
        .str.replace(PRINTED_SCALAR, "${1}${2}")
        .str.replace("\N{MINUS SIGN}", "-", literal=True)
        .str.replace(r"^(.*\d)-$", "-${1}")
        .str.replace_all(rf"^\s*([+(-]?)\s*{_CURRENCY}?\s*|\s*(?:{_CURRENCY}|%)?\s*(\)?)\s*$", "${1}${2}")
        .str.replace(r"^\(([^-].*)\)$", "-${1}")
    )

    def number(point: str, group: str) -> pl.Expr:
        gap = rf"[{group}'\u{{2019}} ]"
        whole = rf"[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}|\d*"  # India groups by two
        fits = cell.str.contains(rf"^[+-]?({whole})([{point}]\d*)?([eE][+-]?\d+)?$")
        digits = (
            cell.str.replace_all(group, "", literal=True) if is_bare else cell.str.replace_all(gap, "")
        ).str.replace(point, ".", literal=True)
        return pl.when(fits).then(digits.cast(pl.Float64, strict=False) / pl.col("scale"))

    scale = pl.when(cell.str.contains("%", literal=True)).then(100).otherwise(1)
    cells = text.to_frame("cell").select(cell if is_bare else bare, scale=scale)
    return cells.select(number(".", ",").alias(MARKS[0]), number(",", ".").alias(MARKS[1]))


def numbers_in(column: pl.Series) -> pl.Series:
    """Return the cells that are numbers as Float64, and the others as null."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    return readings(column.cast(pl.String)).select(pl.coalesce(MARKS)).to_series()


def are_codes(text: pl.Series) -> bool:
    """Say whether digits are a code, by how they are written. A stray 007 or one long number is not."""
    text = text.drop_nulls()
    codes = text.filter(text.str.contains(CODE))
    if codes.is_empty() or text.str.contains(r"\d[.,]\d").any():
        return False
    padded = codes.filter(codes.str.contains("^[0+]"))
    widths, code_width = text.str.len_bytes(), codes.str.len_bytes().mode().sort()[0]
    # Codes have one width, or nearly so if they are long. Amounts have many.
    alike = widths.is_between(code_width - (code_width >= 16), code_width + (code_width >= 16))
    return alike.sum() > 0.75 * len(text) or len(padded) > 0.1 * len(text)


def is_named_like_codes(name: str) -> bool:
    return bool(_CODE_NAME.search(name)) and not _AMOUNT_NAME.search(name)


def are_named_codes(numbers: pl.Series) -> bool:
    """Say whether numbers are a code, by their column's name: home_phone, but not minutes_phone."""
    named = _CODE_NAME.search(numbers.name)
    if not named or not is_named_like_codes(numbers.name):
        return False
    values = numbers.cast(pl.Float64).fill_nan(None).drop_nulls()
    if (values % 1 != 0).any():
        return False
    kind = (named[1] or "id").lower()
    if kind == "id" or not named.start():
        return True
    fits = values >= 1e6 if kind == "phone" else values.is_between(1e3, 1e6)
    return fits.sum() >= 0.9 * len(values)
