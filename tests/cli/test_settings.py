import pytest

from vicinal.cli.settings import parse_settings
from vicinal.errors import InputError
from vicinal.models.registry import MODELS, make_model


@pytest.mark.parametrize(
    ("model", "pair", "expected"),
    [
        ("dci", "hidden=32", {"hidden": 32}),
        ("dci", "balance=none", {"balance": "none"}),
        ("dci", "max-neighbors=None", {"max_neighbors": None}),
        ("dci-10", "dci-10.hidden=4", {"dci-10.hidden": 4}),
        ("lr", "C = 1e-2", {"C": 0.01}),
        ("lr", "node2vec=False", {"node2vec": False}),
    ],
)
def test_a_value_takes_its_settings_type(model, pair, expected):
    assert repr(parse_settings([pair], [model])) == repr(expected)


@pytest.mark.parametrize("name", MODELS)
def test_every_default_can_be_typed(name):
    defaults = make_model(name).get_params(deep=False)
    texts = {
        key: ",".join(map(str, value)) if isinstance(value, tuple) else value
        for key, value in defaults.items()
    }
    assert parse_settings([f"{key}={text}" for key, text in texts.items()], [name]) == defaults


@pytest.mark.parametrize(
    ("pair", "words"),
    [("hidden", "KEY=VALUE"), ("hidden=1.5", "a whole number"), ("node2vec=flase", "true or false")],
)
def test_a_misfit_is_refused(pair, words):
    with pytest.raises(InputError, match=words):
        parse_settings([pair], ["dci", "lr"])
