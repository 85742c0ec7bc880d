from types import SimpleNamespace

import pytest

from vicinal.cli import main
from vicinal.workflows.example import write_example


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """Work in a folder that holds a small example: nodes.csv, edges.csv and truth.csv."""
    monkeypatch.chdir(tmp_path)
    write_example(tmp_path, nodes=300)
    return tmp_path


@pytest.fixture
def vicinal(demo, capsys):
    """Run a command line in this process; return its status and what it printed."""

    def run(line, *more):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code, out=out, err=err)

    return run
