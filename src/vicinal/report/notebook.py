"""A result as a notebook shows it."""

from typing import Any

from vicinal.report.page import render
from vicinal.workflows.results import wording


def summary_html(summary: dict[str, Any]) -> str:
    tables = wording.estimate_table(summary), wording.class_table(summary)
    return render("notebook.html", summary=summary, tables=[table for table in tables if table])
