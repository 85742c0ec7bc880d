from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import graph_of

import vicinal
from vicinal.errors import InputError
from vicinal.features.coders import sentences
from vicinal.features.encoder import encoder_for
from vicinal.graph.schema import Schema

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["The cat sleeps soundly", "Interest rates rose again", None, "A kitten is napping"]


def texts(text_model=None):
    return replace(graph_of([], np.zeros(4), {"text": TEXTS}), schema=Schema(text_model=text_model))


@pytest.fixture(scope="module")
def encoder():
    try:
        return encoder_for(texts(MODEL))
    except InputError as error:
        pytest.skip(str(error))


def test_texts_that_share_a_meaning_but_no_word_are_near(encoder):
    vectors = encoder.transform(texts(MODEL)).dense
    cat, rates, gap, kitten = vectors @ vectors[0]
    assert (cat, gap) == (pytest.approx(1), 0)
    assert kitten > rates + 0.3
    assert [(column.width, column.left_out) for column in encoder.columns] == [(384, None)]


def test_a_downloaded_model_need_not_be_named_again(encoder):
    np.testing.assert_array_equal(encoder.transform(texts()).dense, encoder.transform(texts(MODEL)).dense)


@pytest.mark.parametrize("remembered", ["nobody/never-downloaded", "folder"])
def test_a_remembered_name_is_neither_fetched_nor_opened(encoder, remembered, tmp_path, monkeypatch):
    sentences._load(MODEL, download=True).save(str(tmp_path / "folder"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it went to the network"))
    foreign = replace(encoder, coders=(replace(encoder.coders[0], model=remembered),))
    with pytest.raises(InputError, match="If you trust it, name it with --text-model"):
        foreign.transform(texts())
    np.testing.assert_allclose(
        foreign.transform(texts("folder")).dense, encoder.transform(texts()).dense, atol=1e-6
    )


def test_another_text_model_is_refused(encoder):
    other = replace(encoder, coders=(replace(encoder.coders[0], probe=encoder.coders[0].probe[::-1]),))
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        other.transform(texts(MODEL))


def test_a_text_model_with_no_text_is_refused():
    with pytest.raises(InputError, match="no column holds free text"):
        encoder_for(replace(graph_of([], [0, 1], {"x": [1, 2]}), schema=Schema(text_model=MODEL)))


def test_a_saved_model_reads_text_as_it_did(encoder, tmp_path):
    nodes = pl.DataFrame({"id": range(4), "text": TEXTS, "topic": ["pets", "money", None, None]})
    result = vicinal.predict(nodes, label="topic", model="lr", text_model=MODEL)
    vicinal.save(result, tmp_path / "model")
    applied = vicinal.apply(tmp_path / "model", nodes)
    assert applied.graph.schema.text_model is None  # the file's word is not taken for the user's
    assert applied.predictions["topic"][3] == "pets"
    np.testing.assert_array_equal(applied.proba, result.proba)
