"""The objective that CONTRIBUTING.md adds, in one file and one line."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import polars as pl
import pytest

import vicinal
from vicinal.objectives.registry import OBJECTIVES


@pytest.fixture(autouse=True)
def shares(monkeypatch):
    guide = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8")
    module = ModuleType("vicinal.objectives.shares")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(re.search(r"`shares.py`:\s+```python\n(.*?)```", guide, re.DOTALL)[1], vars(module))
    monkeypatch.setitem(OBJECTIVES, "share", "shares:Shares")


@pytest.fixture
def tables():
    """A ring, along which the share rises and falls."""
    rng, ids = np.random.default_rng(0), np.arange(400)
    truth = pl.DataFrame({"id": ids, "share": 0.5 + 0.45 * np.sin(ids * np.pi / 20)})
    nodes = truth.with_columns(
        pl.when(pl.Series(rng.random(400) < 0.5)).then("share"), x=rng.normal(size=400)
    )
    return nodes, pl.DataFrame({"source": ids, "target": np.roll(ids, 1)}), truth


def test_it_is_blended_estimated_saved_applied_and_scored(tables, tmp_path):
    nodes, edges, truth = tables
    result = vicinal.predict(nodes, edges, label="share", task="share", effort="quick")
    real = vicinal.score(result, truth, label="share", task="share")["brier"]
    assert real < 0.1 * truth["share"].var()
    assert result.summary["estimate"]["brier"]["low"] <= real <= result.summary["estimate"]["brier"]["high"]
    vicinal.save(result, tmp_path / "model")
    assert vicinal.apply(tmp_path / "model", nodes, edges).predictions.equals(result.predictions)


def test_models_are_compared_on_it_and_one_that_cannot_serve_it_names_those_that_can(tables, tmp_path):
    options = {"label": "share", "task": "share"}
    comparison = vicinal.compare(*tables[:2], models="lp,lr", fractions=0.8, trials=2, **options)
    assert comparison.reductions["lr"][0] > 0.8
    vicinal.write_report(comparison, tmp_path / "report.html")
    assert "has the best Brier score" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(vicinal.InputError, match=r"PLEM cannot serve the task 'share'.*dci, dri"):
        vicinal.predict(*tables[:2], model="plem", **options)
