"""A report as a file."""

from vicinal.io.formats.files import PathLike
from vicinal.io.writing import check_output, write_text
from vicinal.report.comparison import comparison_report
from vicinal.report.prediction import prediction_report
from vicinal.workflows.compare import Comparison
from vicinal.workflows.results.result import Result


def write_report(outcome: Result | Comparison, path: PathLike) -> None:
    """Write the HTML report on what `predict`, `apply` or `compare` returned."""
    check_output(path)
    page = prediction_report(outcome) if isinstance(outcome, Result) else comparison_report(outcome)
    write_text(page, path)
