"""`vicinal compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from vicinal.cli import interrupt, options, terminal
from vicinal.cli.running import announce, check_outputs, running
from vicinal.cli.settings import parse_settings
from vicinal.errors import InputError
from vicinal.io.databases.address import s3_url
from vicinal.text import counted, figure

if TYPE_CHECKING:
    from vicinal.workflows.compare import Comparison

_STUDY = "The study"
_RIVALS_ABREAST = 6  # as many as fit a narrow terminal


@options.reads_graph
def compare(
    nodes: options.Nodes,
    edges: options.Edges = None,
    *,
    label: options.Label = None,
    models: Annotated[str, Option(metavar="A,B,...", help="The models to compare.")],
    output: options.OutputFile = Path("results.csv"),
    report: options.Report = None,
    fractions: Annotated[
        str | None,
        Option(
            metavar="F,...",
            help="The shares of the labels to reveal. By default, 0.2,0.5,0.8.",
            rich_help_panel=_STUDY,
        ),
    ] = None,
    per_class: Annotated[
        str | None,
        Option(
            metavar="N,...", help="How many labels of each class to reveal, instead.", rich_help_panel=_STUDY
        ),
    ] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="COL", help="A column of train, val and test, to use instead.", rich_help_panel=_STUDY
        ),
    ] = None,
    trials: Annotated[
        int | None,
        Option(
            metavar="N", help="How often to repeat each fit: 10, or 1 with --as-of.", rich_help_panel=_STUDY
        ),
    ] = None,
    validation: Annotated[
        str | None,
        Option(
            metavar="F,F",
            help="DCI's two validation sets, as shares of all labels. Its paper has 0.12,0.03.",
            rich_help_panel=_STUDY,
        ),
    ] = None,
    resume: Annotated[
        bool,
        Option("--resume", metavar="", help="Continue an interrupted comparison.", rich_help_panel=_STUDY),
    ] = False,
    top: options.Top = None,
    positive: options.Positive = None,
    settings: options.Settings = None,
    effort: options.Effort = "standard",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    quiet: options.Quiet = False,
    **reading: Any,
) -> None:
    """Compare models on the same splits of the known labels.

    \b
    Example:
      vicinal compare papers.csv cites.csv --label topic --models dci,gcn,lp --fractions 0.2,0.5
    """
    # A journal grows by a line at a time, which S3 does not allow.
    names, journal = (
        options.items(models),
        Path(f"{Path(output).name if s3_url(output) else Path(output)}.journal"),
    )
    with running("Comparing", jobs, quiet):
        *outputs, _ = check_outputs([nodes, edges], output, report, journal)
        from vicinal.io.writing import write_table, write_text
        from vicinal.workflows.compare import compare

        comparison = compare(
            nodes,
            edges,
            label=label,
            models=names,
            fractions=_shares(fractions, "--fractions"),
            per_class=_shares(per_class, "--per-class", int),
            split=split,
            validation=_shares(validation, "--validation"),
            trials=trials,
            top=top,
            positive=positive,
            settings=parse_settings(settings, names),
            effort=effort,
            seed=seed,
            device=device,
            cluster=cluster,
            journal=journal,
            resume=resume,
            **reading,
        )
        with interrupt.writing:
            write_table(comparison.results, output)
        if report:
            from vicinal.report.comparison import comparison_report

            page = comparison_report(comparison)
            with interrupt.writing:
                write_text(page, report)
        journal.unlink(missing_ok=True)
    if not quiet:
        _show(comparison)
        terminal.warn(comparison.graph.notes)
        announce(outputs)


def _shares(text: str | None, option: str, kind: type = float) -> tuple[Any, ...] | None:
    try:
        return None if text is None else tuple(map(kind, options.items(text)))
    except ValueError:
        example = "2,20" if kind is int else "0.2,0.5"
        raise InputError(f"{option} takes numbers between commas, such as {example}, not {text!r}.") from None


def _show(comparison: Comparison) -> None:
    titles = [metric.title for metric in comparison.metrics.values()]
    screen, means = (
        terminal.console(),
        comparison.means.sort("fraction", comparison.error, maintain_order=True),
    )
    heading = f"Means of {counted(means['trials'][0], 'trial')}, with standard errors."
    if comparison.graph.moments is not None:
        heading = "A backtest: each table is one period, predicted from the labels known at its start."
    terminal.say(screen, heading, "", style="bold")
    for (fraction,), part in means.group_by("fraction", maintain_order=True):
        rows = [
            [row["model"], *(_with_error(row[key], row[f"{key}_se"]) for key in comparison.metrics)]
            for row in part.iter_rows(named=True)
        ]
        terminal.show_table(screen, [[f"{100 * fraction:.3g}% known", *titles], *rows])
    if len(reductions := comparison.reductions) > 1:
        error = comparison.error_title.replace("BAE", "balanced absolute error (BAE)")
        terminal.say(
            screen,
            f"How much less {error} each row's model has than each column's.",
            "",
            style="bold",
        )
        for start in range(1, reductions.width, _RIVALS_ABREAST):
            part = reductions.select("model", *reductions.columns[start : start + _RIVALS_ABREAST])
            rows = [
                [model, *("-" if share is None else f"{share:z.1%}" for share in shares)]
                for model, *shares in part.iter_rows()
            ]
            terminal.show_table(screen, [part.columns, *rows])


def _with_error(mean: float | None, error: float | None) -> str:
    return figure(mean) if error is None else f"{figure(mean)} ± {figure(error)}"
