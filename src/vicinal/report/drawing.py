"""The look that all charts share, and their way into a page."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, GREY, FAINT = "#1d2733", "#5b6775", "#e3e7ec"


@dataclass(frozen=True)
class Mark:
    """How one class or model is drawn. The shape helps where two colours look alike."""

    colour: str
    marker: str  # in a chart
    glyph: str  # the same shape in a page's text


# From Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
MARKS = (
    Mark("#0072b2", "o", "●"),
    Mark("#e69f00", "s", "■"),
    Mark("#009e73", "^", "▲"),
    Mark("#cc79a7", "D", "◆"),
    Mark("#332288", "v", "▼"),
    Mark("#d55e00", "o", "●"),
    Mark("#56b4e9", "s", "■"),
    Mark("#882255", "^", "▲"),
    Mark("#000000", "D", "◆"),
    Mark("#999933", "v", "▼"),
)
OTHER = Mark("#a3abb5", "o", "●")
# For the rows of other tables.
THINGS = (Mark("#8a94a0", "P", "✚"), Mark("#8a94a0", "X", "✖"), Mark("#8a94a0", "*", "★"))
ACCENT = MARKS[0].colour

_STYLE = {
    "svg.fonttype": "none",  # text stays text, in the reader's own fonts
    "svg.hashsalt": "vicinal",  # the same chart gives the same bytes
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
}


@contextmanager
def chart(width: float = 4.4, height: float = 3.3) -> Iterator[Axes]:
    """Yield empty axes of this size in inches. The default stays legible at a phone's width."""
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        # Matplotlib's font only measures the text; the browser draws it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield Figure(figsize=(width, height), layout="constrained").add_subplot()


def as_percent(share: float, _position: float) -> str:
    """Label a tick."""
    return f"{100 * share:.4g}%"


def svg(axes: Axes) -> Markup:
    """Return the chart as one SVG element. Call it inside the `chart` block."""
    text = StringIO()
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    document = text.getvalue()
    return Markup(document[document.index("<svg") :])
