"""Keep a spreadsheet from running text in a CSV file as a formula, in a way that can be undone."""

import polars as pl

_LEADS_A_FORMULA = r"^\s*[=+\-@]"
_ORDINARY = (
    r"^\s*("
    r"[+\-@][\w .@-]*"  # a handle or a word: no operator and no call
    r"|[+-][\d\s().,/%-]*((x|ext\.?) ?\d+)?"  # a number or a phone number
    r"|[+-][\d.]+[eE][+-]\d+"
    r")$"
)
_CELL_REFERENCE = r"^\s*[+-][A-Za-z]{1,2}\d+\b"


def escaped(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe, the spreadsheets' mark of text, before whatever would run."""
    return pl.when(_would_run(text)).then("'" + text).otherwise(text).name.keep()


def unescaped(text: pl.Expr) -> pl.Expr:
    """Undo `escaped`."""
    return pl.when(_would_run(text)).then(text.str.strip_prefix("'")).otherwise(text).name.keep()


def _would_run(text: pl.Expr) -> pl.Expr:
    # Looking past apostrophes gives text that already starts with one a second, so nothing is lost.
    bare = text.str.strip_chars_start("'")
    unusual = ~bare.str.contains(_ORDINARY) | bare.str.contains(_CELL_REFERENCE)
    return bare.str.contains(_LEADS_A_FORMULA) & unusual
