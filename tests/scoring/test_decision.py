import numpy as np
import pytest
from probabilities import calibrated_sample, metrics

from vicinal.scoring.decision import balanced_rule, default_rule


def sample(prior, signal, rows=4000, seed=0):
    return np.array(prior), *calibrated_sample(rows, prior, signal, np.random.default_rng(seed))


def test_a_dropped_class_goes_to_its_likeliest_nodes_as_often_as_it_occurs():
    prior, _, proba = sample([0.97, 0.03], 0.4)
    assert not proba.argmax(axis=1).any()
    rule = default_rule(prior, proba, proba[:0])
    flagged = rule.decide(proba) == 1
    assert (rule.name, rule.lifted) == ("rare_class", [1])
    assert flagged.sum() == pytest.approx(120, abs=3)
    assert proba[flagged, 1].min() > proba[~flagged, 1].max()


def test_among_several_classes_only_those_under_5_percent_are_lifted():
    prior, _, proba = sample([0.85, 0.1, 0.03, 0.02], 0.5)
    rule = default_rule(prior, proba, proba[:0])
    assert rule.lifted == [2, 3]
    assert np.bincount(rule.decide(proba))[2:] == pytest.approx([120, 80], rel=0.1)


def test_a_rare_class_that_argmax_finds_is_left_alone():
    prior, _, proba = sample([0.97, 0.03], 3)
    rule = default_rule(prior, proba, proba[:0])
    assert rule.name == "most_probable"
    np.testing.assert_array_equal(rule.decide(proba), proba.argmax(axis=1))


def test_no_class_is_forced_on_nodes_that_the_model_is_sure_lack_it():
    proba = np.linspace([0.9999, 0.0001], [0.999, 0.001], 200)
    assert not default_rule(np.array([0.6, 0.4]), proba, proba[:0]).decide(proba).any()


def test_equal_probabilities_have_no_likeliest_nodes():
    proba = np.tile([0.9, 0.1], (500, 1))
    assert not default_rule(np.array([0.9, 0.1]), proba, proba[:0]).decide(proba).any()


@pytest.mark.parametrize("unlabelled", [0, 3])
def test_with_few_nodes_to_predict_the_cut_off_still_suits_a_new_graph(unlabelled):
    prior, _, held_out = sample([0.95, 0.05], 0.4)
    *_, new = sample([0.95, 0.05], 0.4, seed=1)
    rule = default_rule(prior, new[:unlabelled], held_out)
    assert rule.decide(new).mean() == pytest.approx(0.05, abs=0.015)


def test_a_rule_matched_to_flatter_probabilities_flags_as_many():
    prior, _, proba = sample([0.95, 0.05], 0.5)
    flatter = (proba + prior) / 2
    rule = default_rule(prior, proba, proba[:0]).matched_to(flatter, prior)
    assert rule.decide(flatter).sum() == pytest.approx(200, abs=5)


def test_a_balanced_rule_matched_to_shifted_probabilities_decides_alike():
    prior, _, proba = sample([0.9, 0.1], 0.2)
    shifted = proba * [1, 2] / (proba @ [1, 2])[:, None]
    rule = balanced_rule(prior)
    assert np.mean(rule.matched_to(shifted, prior).decide(shifted) == rule.decide(proba)) > 0.97


def test_the_balanced_rule_divides_by_the_prior():
    prior, labels, proba = sample([0.9, 0.1], 1)
    decided = balanced_rule(prior).decide(proba)
    np.testing.assert_array_equal(decided, proba[:, 1] > 0.1)
    assert metrics(labels, proba, decided)["balanced_accuracy"] > metrics(labels, proba)["balanced_accuracy"]
