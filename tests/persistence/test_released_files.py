"""Files saved by a release give the same answers in every later one."""

import json
from pathlib import Path

import numpy as np
import pytest
from persistence.fixtures.make import TEXT_MODEL, applied, labels_of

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
        result.proba, record["proba"][:rows], rtol=1e-4 * (record["input"] == "numbers"), atol=1e-4
    )
    assert labels_of(result) == record["labels"][:rows]
