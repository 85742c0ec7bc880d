"""The command line. A command imports its workflow when it runs, so that start-up and `--help` stay quick."""

import atexit
import gc
import io
import sys
from typing import Annotated, Any

import typer

from vicinal.cli import interrupt, terminal
from vicinal.cli.compare import compare
from vicinal.cli.example import example
from vicinal.cli.inspect import inspect
from vicinal.cli.predict import apply, predict
from vicinal.cli.review import review
from vicinal.cli.score import score
from vicinal.errors import InputError, without_password


class _Commands(typer.core.TyperGroup):
    def invoke(self, context: Any) -> Any:
        from vicinal.runtime.limits import most_threads

        most_threads()
        try:
            return super().invoke(context)
        except Exception as error:
            # A usage error may quote a stray argument. Its class differs between versions of Typer.
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = without_password(message)
            raise


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (predict, apply, inspect, review, compare, score, example):
    app.command(no_args_is_help=True)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"vicinal {version('vicinal')}")
        raise typer.Exit


@app.callback()
def _vicinal(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", help="Show the version.", callback=_show_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Fill in the missing labels of a network.

    \b
    Example:
      vicinal example demo
      vicinal predict demo/nodes.csv demo/edges.csv --label label
      vicinal score predictions.csv demo/truth.csv
    """


def _collect_seldom() -> None:
    """Imports make 200,000 objects that stay. Searching them for garbage is a fifth of a short run."""
    gc.set_threshold(500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(100_000))  # from the first search on
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with status 2 for a fault in the input, and 130 after Ctrl-C."""
    if arguments is None:  # the process is ours
        _collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class's name may not fit its encoding
    try:
        with interrupt.ending_promptly():
            app(arguments, prog_name="vicinal")
    except InputError as error:
        terminal.error(str(error))
        sys.exit(2)
    except MemoryError:
        terminal.error(
            "Out of memory. Try --effort quick, a lighter model such as --model sgc, or fewer --jobs."
        )
        sys.exit(1)
    except getattr(sys.modules.get("torch"), "OutOfMemoryError", ()):
        terminal.error(
            "The GPU is out of memory. Try --jobs 1, which fits one model at a time, or --device cpu."
        )
        sys.exit(1)
