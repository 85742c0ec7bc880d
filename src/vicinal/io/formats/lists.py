"""Vectors and lists of words, however they are joined or wrapped."""

import re
from contextlib import suppress

import polars as pl

from vicinal.io.formats.numerals import PRINTED_SCALAR

_DECLARED = re.compile(r"(?i):(\w+)\[\]")  # Neo4j's and Gremlin's headers: tags:string[]
# tensor([...], device='cpu'), array([[...]]), R's c(...), a tuple, and PostgreSQL's {...}
_WRAPPED = r"(?s)^(?:[\w.]+\(\s*\[+([^\[\]]*)\]+[^\[\]]*\)|\[+([^\[\]]*)\]+|c?\((.*)\)|\{(.*)\})$"
CUT_SHORT = r"[\s,]\.\.\.[\s,]"  # how NumPy and PyTorch print a long array


def is_declared(name: str) -> bool:
    return bool(_DECLARED.search(name))


def declared(text: pl.Series) -> pl.Series:
    """Split the cells of a column whose header says that they are arrays."""
    items = text.str.extract_all(r"(\\;|[^;])+")
    items = items.list.eval(pl.element().str.strip_chars().str.replace_all(r"\;", ";", literal=True))
    return items if re.search(r"(?i):string\[", text.name) else numeric_if_all(items)


def numeric_if_all(items: pl.Series) -> pl.Series:
    """Return lists of text as lists of numbers, if every item is one."""
    flat = items.explode(empty_as_null=False, keep_nulls=False)
    kinds = (pl.Int64, pl.Float64)
    kind = next((kind for kind in kinds if flat.cast(kind, strict=False).count() == flat.count()), pl.String)
    return items.cast(pl.List(kind))


def vectors(text: pl.Series) -> pl.Series:
    """Return the cells that are lists of numbers, and null for the others."""
    is_wrapped = text.str.contains(r"^[\[({]|^[\w.]+\(") & ~text.str.contains(f"^(?:{PRINTED_SCALAR})$")
    inner = text.str.replace_all(PRINTED_SCALAR, "${1}${2}")
    if (inner.str.starts_with("[") & inner.str.ends_with("]")).all():  # the usual case, without a pattern
        inner = inner.str.strip_chars("[]")
    else:
        inner = inner.str.replace(_WRAPPED, "${1}${2}${3}${4}")
    if inner.str.contains(r"\d,\d+\s*[;|]").any():  # 0,5;1,5
        inner = inner.str.replace_all(",", ".", literal=True)
    inner = inner.str.replace(CUT_SHORT, " ").str.replace_all(r"\b(None|null|NULL|NA)\b", "nan")
    items = inner.str.extract_all(r"[^\s,;|]+")
    numbers = items.cast(pl.List(pl.Float64), strict=False)
    fits = numbers.list.drop_nulls().list.len() == items.list.len()
    is_fractional = inner.filter(fits).str.contains(r"[.eEn]").any()
    if not is_wrapped.any():
        lengths = items.filter(fits).list.len()
        is_prose = not is_fractional and lengths.n_unique() > 1 and not inner.str.contains("[,;|]").any()
        is_code = inner.str.contains(r"(^|[\s,;|])(0\d|\+)").sum() > 1  # 020 7946 0958
        fits &= (lengths > 1).any() and not (is_prose or is_code)
    else:
        fits &= is_wrapped
    numbers = numbers if is_fractional else items.cast(pl.List(pl.Int64), strict=False)
    return pl.select(pl.when(fits).then(numbers)).to_series()


def words(text: pl.Series) -> pl.Series:
    """Return the cells that are lists as JSON and Python print them, and null for the others."""
    text = pl.select(pl.when(text.str.contains(r"^\[[^\[\]]*\]$")).then(text)).to_series()
    with suppress(pl.exceptions.PolarsError):
        return text.str.json_decode(pl.List(pl.String))
    items = text.str.strip_chars("[] \n").str.extract_all(r"""\s*("(\\.|[^"\\])*"|'(\\.|[^'\\])*'|[^,]+)""")
    return items.list.eval(pl.element().str.strip_chars().str.replace(r"""(?s)^["'](.*)["']$""", "${1}"))
