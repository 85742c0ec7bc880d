"""Files saved by a release give the same answers in every later one."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from persistence.fixtures.make import TEXT_MODEL, applied, labels_of
from safetensors.numpy import load_file

from vicinal.models.registry import MODELS, models_for
from vicinal.objectives.registry import OBJECTIVES, objective_named
from vicinal.persistence.container import FORMAT
from vicinal.persistence.names import STORED

RECORDS = [
    pytest.param(path.parent, record, id=f"{path.parent.name}/{record['file']}")
    for path in sorted(Path(__file__).parent.glob("fixtures/*/expected.jsonl"))
    for record in map(json.loads, path.read_text().splitlines())
]


@pytest.mark.parametrize(("folder", "record"), RECORDS)
def test_a_released_file_gives_its_recorded_answers(folder, record):
    if "sentences" in record["file"]:
        try:
            pytest.importorskip("sentence_transformers").SentenceTransformer(TEXT_MODEL)
        except OSError:
            pytest.skip("the text model cannot be downloaded")
    result = applied(folder / record["file"], record["input"], folder)
    rows = result.graph.n_rows  # format 1 also predicted the other side of a bipartite graph
    assert rows == len(record["proba"]) or "bipartite" in record["file"]
    np.testing.assert_allclose(
        result.proba, record["proba"][:rows], rtol=1e-4 * ("numbers" in record["input"]), atol=1e-4
    )
    assert labels_of(result) == record["labels"][:rows]


def stored_classes(path):
    manifest = json.loads(zlib.decompress(load_file(path)["manifest"].tobytes()))
    return {record["class"] for record in manifest["objects"]}


def test_the_current_format_has_a_file_for_every_model_objective_and_stored_class():
    """To add one, see fixtures/make.py."""
    paths = [folder / record["file"] for folder, record in (case.values for case in RECORDS)]
    held = {path.stem: stored_classes(path) for path in paths if path.parent.name == f"format_{FORMAT}"}
    assert MODELS.keys() - held.keys() == set()
    assert STORED.keys() - set().union(*held.values()) == set()
    missing = [
        (model, task)
        for task, objective in ((task, objective_named(task)) for task in OBJECTIVES)
        for model in models_for(objective.loss)
        if not any(name.partition(".")[0] == model and objective.__name__ in held[name] for name in held)
    ]
    assert missing == []
