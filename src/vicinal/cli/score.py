"""`vicinal score`."""

from typing import Annotated, Any

from typer import Argument, Option

from vicinal.cli import options, terminal
from vicinal.cli.places import place
from vicinal.text import counted, figure


def score(
    predictions: Annotated[
        Any, Argument(parser=place, metavar="PREDICTIONS", help="A table from predict or apply.")
    ],
    truth: Annotated[Any, Argument(parser=place, metavar="TRUTH", help="A table of ids and true labels.")],
    *,
    label: Annotated[
        str | None, Option(metavar="COL", help="The true labels, if their column has another name.")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="KIND", help="class, number, tags or positive, if it is not evident.")
    ] = None,
    id: Annotated[str | None, Option(metavar="COL", help="The column of ids in TRUTH.")] = None,
    unlabelled: Annotated[
        list[str] | None, Option(metavar="VALUE,...", help="Labels in TRUTH that mean no label.")
    ] = None,
    top: options.Top = None,
    positive: options.Positive = None,
    as_json: options.AsJson = False,
) -> None:
    """Score the predicted rows against their true labels.

    \b
    Example:
      vicinal score predictions.csv truth.csv
    """
    from vicinal.objectives.registry import metrics_of
    from vicinal.workflows.score import score

    scores = score(
        predictions,
        truth,
        label=label,
        task=task,
        id=id,
        top=top,
        positive=positive,
        unlabelled=options.items(*unlabelled or ()),
    )
    if as_json:
        print(terminal.as_json(scores), end="")
        return
    screen, metrics = terminal.console(), metrics_of(scores["task"])
    done = f"Scored {counted(scores['scored'], 'predicted node')}."
    if "top" in scores:
        sought = f"likeliest to be {scores['positive']!r}" if scores["positive"] else "ranked highest"
        done += f" The top is the {scores['top']:,} {sought}."
    terminal.say(screen, done, "", style="bold")
    terminal.show_table(
        screen,
        [
            ["metric", "score"],
            *(
                [metric.title, figure(scores[key])]
                for key, metric in metrics.items()
                if scores.get(key) is not None
            ),
        ],
    )
    terminal.warn(scores["warnings"])
