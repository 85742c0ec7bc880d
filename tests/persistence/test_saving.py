import dataclasses
import json
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from polars.testing import assert_frame_equal
from sklearn.base import clone

import vicinal
from vicinal.errors import InputError
from vicinal.models.registry import MODELS, make_model
from vicinal.persistence import container as model_file
from vicinal.persistence.container import read_model_file, write_model_file
from vicinal.workflows.example import example_tables

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1" / "demo"
BRIEF = {"max_rounds": 2, "max_epochs": 3, "walks": 2, "walk_length": 10}


def example(nodes, seed):
    tables = example_tables(nodes=nodes, seed=seed)
    return vicinal.Graph.from_tables(tables["nodes"], tables["edges"], label="label")


@pytest.fixture(scope="module")
def graph():
    return example(200, seed=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.vicinal"


@pytest.fixture
def saved(graph, path):
    vicinal.save(vicinal.SGC().fit(graph), path)
    return path


@pytest.mark.parametrize("name", MODELS)
def test_every_model_predicts_the_same_once_saved(name, graph, path):
    settings = {key: BRIEF[key] for key in BRIEF.keys() & make_model(name).get_params()}
    result = vicinal.predict(
        graph, model=name, settings=settings, effort="quick", estimate=False, coverage=0.8
    )
    vicinal.save(result, path)
    assert_frame_equal(
        vicinal.apply(path, example(200, seed=0)).predictions, result.predictions, check_exact=True
    )

    other = example(120, seed=1)
    if name.endswith("n2v"):
        with pytest.raises(InputError, match="only for the graph it was trained on"):
            vicinal.apply(path, other)
    else:
        expected = vicinal.apply(result, example(120, seed=1))
        np.testing.assert_array_equal(vicinal.apply(path, other).proba, expected.proba)


def test_an_estimator_comes_back_as_one(graph, saved):
    loaded = vicinal.load(saved)
    assert loaded.get_params() == vicinal.SGC().get_params()
    np.testing.assert_array_equal(loaded.predict_proba(graph), clone(loaded).fit(graph).predict_proba(graph))


def test_a_loaded_model_saves_to_the_same_bytes(saved, tmp_path):
    vicinal.save(vicinal.load(saved), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_file_has_one_encoder_and_nothing_about_single_nodes(graph, path):
    named = dataclasses.replace(graph, ids="person-" + graph.ids.cast(pl.String))
    vicinal.save(vicinal.predict(named, effort="quick"), path)
    manifest, arrays = read_model_file(path)
    classes = Counter(record["class"] for record in manifest["objects"])
    assert (classes["Encoder"], classes["HeldOut"]) == (1, 0)
    assert "person-" not in json.dumps(manifest)
    assert not [array for array in arrays.values() if array.shape[:1] in [(200,), (len(graph.known),)]]
    assert vicinal.load(path).model.held_out_ is None


def test_a_file_of_format_1_still_gives_its_probabilities():
    result = vicinal.apply(FORMAT_1 / "auto.vicinal", FORMAT_1 / "nodes.csv", FORMAT_1 / "edges.csv")
    expected = pl.read_csv(FORMAT_1 / "expected.csv")
    assert result.summary["classes"] == expected.columns
    np.testing.assert_allclose(result.proba, expected.to_numpy(), atol=1e-4)


def test_a_new_process_loads_a_file_without_pytorch():
    code = "import sys, vicinal; print(vicinal.load(sys.argv[1]).name, 'torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, FORMAT_1 / "auto.vicinal"], text=True)
    assert output.split() == ["auto", "False"]


def test_no_changed_byte_or_cut_goes_unnoticed(graph, saved):
    whole, expected = saved.read_bytes(), vicinal.load(saved).predict_proba(graph)
    for place in range(70, len(whole), len(whole) // 150):
        saved.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            vicinal.load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(InputError, match="damaged"):
            vicinal.load(saved)
    saved.write_bytes(whole)
    np.testing.assert_array_equal(vicinal.load(saved).predict_proba(graph), expected)


@pytest.mark.parametrize(
    "content", [b"", b"id,label\n1,a\n", pickle.dumps({"a": 1}), safetensors.numpy.save({"w": np.ones(3)})]
)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"model\.vicinal is not a vicinal model file"):
        vicinal.load(path)


def test_a_missing_file_is_named(path):
    with pytest.raises(InputError, match=r"model\.vicinal: no such file"):
        vicinal.load(path)


def test_a_newer_file_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(model_file, "FORMAT", 99)
        write_model_file(saved, *read_model_file(saved))
    with pytest.raises(InputError, match=r"format 99 by a newer vicinal.*Upgrade"):
        vicinal.load(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"SGC"', '"pathlib.Path"', "does not know"),
        ('"SGC"', '"Graph"', "does not know"),  # a dataclass that the models import, and no part of one
        ('"SGC"', '"make_model"', "does not know"),
        ('"objective_"', '"__class__"', "does not know"),
        ('"objective_"', '"predict_proba"', "does not know"),
        ('"needs"', '"needs_"', "does not know"),
        ('{"strings"', '{"pickle"', "damaged"),
        ('"root": {"object": ', '"root": {"object": 99', "damaged"),
        ('"objects"', '"things"', "damaged"),
    ],
)
def test_only_the_parts_of_a_model_are_built(saved, old, new, message):
    manifest, arrays = read_model_file(saved)
    write_model_file(saved, json.loads(json.dumps(manifest).replace(old, new)), arrays)
    with pytest.raises(InputError, match=message):
        vicinal.load(saved)


def test_a_setting_that_is_newer_than_the_file_takes_its_default(saved):
    manifest, arrays = read_model_file(saved)
    del manifest["objects"][-1]["state"]["random_state"]
    write_model_file(saved, manifest, arrays)
    assert vicinal.load(saved).get_params() == vicinal.SGC().get_params()


def test_what_cannot_be_saved_is_refused_and_leaves_the_old_file(graph, saved):
    class Mine(vicinal.SGC):
        pass

    before = saved.read_bytes()
    for model, message in [
        (vicinal.SGC(), "not fitted"),
        (graph, "not a model"),
        (Mine().fit(graph), "a Mine"),
    ]:
        with pytest.raises(InputError, match=message):
            vicinal.save(model, saved)
    assert saved.read_bytes() == before
