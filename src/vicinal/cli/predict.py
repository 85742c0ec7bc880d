"""`vicinal predict` and `vicinal apply`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from vicinal.cli import interrupt, options, places, terminal
from vicinal.cli.running import announce, check_outputs, running
from vicinal.cli.settings import parse_settings

if TYPE_CHECKING:
    from vicinal.workflows.results.result import Result

_ANSWER = "The answer and its estimate"
_PREDICTIONS = Path("predictions.csv")

_Prevalence = Annotated[
    list[str] | None,
    Option(
        metavar="[CLASS=]SHARE",
        help="A class's true share of the nodes, where the labels are out of proportion. Repeatable.",
        rich_help_panel=_ANSWER,
    ),
]


@places.writes_table
@options.reads_graph
def predict(
    nodes: options.Nodes,
    edges: options.Edges = None,
    *,
    label: options.Label = None,
    output: options.Output = _PREDICTIONS,
    summary: options.Summary = None,
    report: options.Report = None,
    save: Annotated[
        Any, Option(parser=places.file, metavar="FILE", help="Save the model, for vicinal apply.")
    ] = None,
    top: options.Top = None,
    positive: options.Positive = None,
    cost: options.Cost = None,
    explain: options.Explain = False,
    model: options.Model = "auto",
    settings: options.Settings = None,
    effort: options.Effort = "standard",
    balance: Annotated[
        bool,
        Option(
            "--balance",
            metavar="",
            help="Decide as if the classes mattered equally.",
            rich_help_panel=_ANSWER,
        ),
    ] = False,
    coverage: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="How often sets of candidates, or a number's interval, hold the truth: 0.9, say.",
            rich_help_panel=_ANSWER,
        ),
    ] = None,
    prevalence: _Prevalence = None,
    holdout_by: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="Estimate on whole groups of this column, or on its latest dates.",
            rich_help_panel=_ANSWER,
        ),
    ] = None,
    no_estimate: Annotated[
        bool,
        Option("--no-estimate", metavar="", help="Skip the estimate of quality.", rich_help_panel=_ANSWER),
    ] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    memory: options.Memory = None,
    scratch: options.Scratch = None,
    resume: options.Resume = False,
    quiet: options.Quiet = False,
    **reading: Any,
) -> None:
    """Predict the missing labels, and estimate how good they are.

    \b
    Example:
      vicinal predict papers.csv cites.csv --label topic --report report.html
    """
    with running("Predicting", jobs, quiet):
        outputs = check_outputs([nodes, edges], output, summary, save, report)
        from vicinal.workflows.predict import predict

        result = predict(
            nodes,
            edges,
            label=label,
            model=model,
            settings=parse_settings(settings, [model]),
            effort=effort,
            top=top,
            positive=positive,
            cost=cost,
            explain=explain,
            balance=balance,
            coverage=coverage,
            prevalence=prevalence,
            holdout_by=holdout_by,
            estimate=not no_estimate,
            seed=seed,
            device=device,
            cluster=cluster,
            memory=memory,
            scratch=scratch,
            resume=resume,
            **reading,
        )
        _write(result, output, summary, save, report)
    if not quiet:
        _show(result.summary, outputs)


@places.writes_table
@options.reads_graph
def apply(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file written by vicinal predict --save.")],
    nodes: options.Nodes,
    edges: options.Edges = None,
    *,
    label: Annotated[
        str | None, Option(metavar="COL", help="The known labels, if their column has a new name.")
    ] = None,
    output: options.Output = _PREDICTIONS,
    summary: options.Summary = None,
    top: options.Top = None,
    positive: options.Positive = None,
    cost: options.Cost = None,
    explain: options.Explain = False,
    prevalence: _Prevalence = None,
    at: Annotated[
        str | None, Option(metavar="DATE", help="Score every row that exists then, if trained with --as-of.")
    ] = None,
    allow_drift: Annotated[
        bool, Option("--allow-drift", metavar="", help="Predict even from input that seems broken.")
    ] = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    memory: options.Memory = None,
    scratch: options.Scratch = None,
    resume: options.Resume = False,
    quiet: options.Quiet = False,
    **reading: Any,
) -> None:
    """Label a new or grown graph with a saved model.

    The files are read as the training graph's were, unless an option says otherwise.

    \b
    Example:
      vicinal apply model.vicinal new_papers.csv new_cites.csv -o new.csv
    """
    with running("Applying the model", jobs, quiet):
        outputs = check_outputs([model, nodes, edges], output, summary)
        from vicinal.workflows.apply import apply

        result = apply(
            model,
            nodes,
            edges,
            label=label,
            top=top,
            positive=positive,
            cost=cost,
            explain=explain,
            prevalence=prevalence,
            at=at,
            allow_drift=allow_drift,
            cluster=cluster,
            memory=memory,
            scratch=scratch,
            resume=resume,
            **reading,
        )
        _write(result, output, summary)
    if not quiet:
        _show(result.summary, outputs)


def _write(
    result: Result, table: Path, summary: Path | None, model: Path | None = None, report: Path | None = None
) -> None:
    """Write the predictions first, so that a later failure does not lose them."""
    from vicinal.io.writing import write_table, write_text

    with interrupt.writing:
        write_table(result.rows, table)
        if summary:
            write_text(terminal.as_json(result.summary), summary)
        if model:
            from vicinal.workflows.save import save

            save(result, model)
    if report:
        from vicinal.report.prediction import prediction_report

        page = prediction_report(result)
        with interrupt.writing:
            write_text(page, report)


def _show(summary: dict[str, Any], outputs: list[Path]) -> None:
    from vicinal.workflows.results import wording
    from vicinal.workflows.results.queue_wording import queue_findings

    screen = terminal.console(stderr=True)
    done, *findings = summary["findings"]
    lead = queue_findings(summary)
    terminal.say(screen, done, *lead[:1], style="bold")
    terminal.say(screen, *lead[1:], "")
    terminal.show_table(screen, wording.estimate_table(summary))
    terminal.show_table(screen, wording.class_table(summary))
    terminal.say(screen, *(sentence for sentence in findings if sentence not in lead))
    terminal.warn(summary["warnings"])
    announce(outputs)
