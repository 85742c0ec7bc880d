"""`vicinal review`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from vicinal.cli import interrupt, options, places, terminal
from vicinal.cli.running import announce, check_outputs, running
from vicinal.cli.settings import parse_settings
from vicinal.text import cell, counted, figure

_SHOWN = 5


@places.writes_table
@options.reads_graph
def review(
    nodes: options.Nodes,
    edges: options.Edges = None,
    *,
    label: options.Label = None,
    output: options.Output = Path("review.csv"),
    suggest: Annotated[int, Option(metavar="N", min=0, help="How many nodes to suggest for labelling.")] = 50,
    model: options.Model = "auto",
    settings: options.Settings = None,
    effort: options.Effort = "standard",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    quiet: options.Quiet = False,
    **reading: Any,
) -> None:
    """List labels that look wrong, and nodes worth labelling next.

    \b
    Example:
      vicinal review papers.csv cites.csv --label topic --suggest 100
    """
    with running("Reviewing", jobs, quiet):
        outputs = check_outputs([nodes, edges], output)
        from vicinal.io.writing import write_table
        from vicinal.workflows.explain import keys_of
        from vicinal.workflows.review import CONTRADICTED, cross_checked, review_table, suspicion

        result = cross_checked(
            nodes,
            edges,
            label=label,
            model=model,
            settings=parse_settings(settings, [model]),
            effort=effort,
            seed=seed,
            device=device,
            **reading,
        )
        table = review_table(result, suggest)
        with interrupt.writing:
            write_table(table, output)
    if quiet:
        return
    # By position, since the user's own columns may have taken these names.
    keys = keys_of(result).width
    suspects = table.filter(table.to_series(keys + 1) == CONTRADICTED)
    rows = [
        [" ".join(map(str, row[:keys])), cell(row[keys]), cell(row[keys + 3]), figure(row[keys + 2])]
        for row in suspects.head(_SHOWN).iter_rows()
    ]
    screen = terminal.console(stderr=True)
    checked = int((suspicion(result) >= 0).sum())
    verdict = f"Of {counted(checked, 'given label')} checked, the model contradicts {len(suspects):,}."
    found = (
        f"{verdict if checked else 'The model has too few given labels to check any.'} "
        f"It suggests {counted(len(table) - len(suspects), 'node')} to label next."
    )
    terminal.say(screen, found, "", style="bold")
    terminal.show_table(screen, [["most suspect", "given", "likeliest", "suspicion"], *rows], left=(0, 1, 2))
    terminal.warn(result.summary["warnings"])
    announce(outputs)
