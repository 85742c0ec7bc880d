"""Filling in the reports' templates."""

from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from vicinal.explain.phrases import value_in_words

_MISSING = "\N{EN DASH}"


def _name(value: object, longest: int = 120) -> Markup:
    """Show a user's text, isolated so that a right-to-left name cannot reorder the words around it."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > longest:
        text = text[:longest] + "…"
    return Markup("<bdi>{}</bdi>").format(text)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _percent(share: float | None, digits: int = 1) -> str:
    return _MISSING if share is None else f"{share:.{digits}%}"


def _decimal(value: float | None, digits: int = 3) -> str:
    return _MISSING if value is None else f"{value:.{digits}f}"


def _count(number: int, noun: str = "", plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 or not noun else plural or noun + 's'}".rstrip()


def render(template: str, **values: Any) -> str:
    """Return the page. Every value is escaped, unless it is `Markup`."""
    environment = Environment(
        loader=PackageLoader("vicinal.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(
        name=_name,
        sentence=_sentence,
        percent=_percent,
        decimal=_decimal,
        count=_count,
        figure=value_in_words,
    )
    return environment.get_template(template).render(version=version("vicinal"), **values)
