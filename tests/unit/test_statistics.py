import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from orchestrator.analysis.reports import statistics

NAN, INF = np.nan, np.inf


def test_a_mean_leaves_out_what_is_undefined():
    assert_array_equal(statistics.mean(np.array([[1, NAN, NAN], [3, 5, NAN]])), [2, 5, NAN])


@pytest.mark.parametrize("seeds", [2, 5])
def test_an_interval_holds_the_true_mean_95_times_in_100(seeds):
    low, high = statistics.interval(np.random.default_rng(0).normal(size=(seeds, 20_000)))
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.005)


def test_the_interval_of_many_seeds_is_about_two_standard_errors_wide():
    values = np.tile([-1.0, 1], 200)
    assert_allclose(statistics.interval(values), [-1.96 / 20, 1.96 / 20], atol=0.01)


def test_each_epoch_has_its_own_interval_and_one_seed_has_none():
    curves = np.array([[2, 0, 7, NAN], [2, 4, NAN, NAN]])
    assert_allclose(statistics.interval(curves), [[2, -23.412, NAN, NAN], [2, 27.412, NAN, NAN]], atol=1e-3)


def test_an_infinite_value_makes_the_mean_infinite_and_leaves_no_interval():
    assert statistics.mean(np.array([0, INF])) == INF
    assert_array_equal(statistics.interval(np.array([0, 1, INF])), [NAN, NAN])
    curves = np.array([[-INF, 0, 9, 9], [0, INF, 0, 0]])
    assert_array_equal(statistics.epochs_to_reach(curves, 5, window=2), [4, 2])


def test_a_t_interval_is_students_for_one_sample_and_welchs_for_two():
    sample, steady = np.array([1, 2, 3, NAN]), np.array([5.0, 5])
    assert_allclose(statistics.interval(sample), 2 + np.array([-4.303, 4.303]) / 3**0.5, atol=1e-3)
    assert_allclose(statistics.interval(sample, -sample), np.array([-2.776, 2.776]) / 1.5**0.5, atol=1e-3)
    assert_allclose(statistics.interval(sample, -steady), statistics.interval(sample) - 5)
    assert_array_equal(statistics.interval(steady, -steady), [0, 0])
    assert_array_equal(statistics.interval(sample, steady[:1]), [NAN, NAN])


@pytest.mark.parametrize("seeds", [2, 5])
def test_chance_alone_seldom_gives_a_lead(seeds):
    pairs = np.random.default_rng(0).normal(size=(500, 2, seeds))
    assert np.mean([statistics.interval(first, -second)[0] > 0 for first, second in pairs]) < 0.04


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1000, 1, 2, 4, -50, 3, 0, 9], 2.5),
        ([1, 2, 3, 7, 100], 4),
        ([1, 2, 6], 3),
        ([5, NAN], 5),
        ([NAN], NAN),
    ],
)
def test_the_interquartile_mean_drops_a_quarter_at_each_end(values, expected):
    assert_array_equal(statistics.interquartile_mean(np.array(values, float)), expected)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([3, 4], [1, 2], 1),
        ([1, 2], [3], 0),
        ([1, 3], [2, 3, 0], 3.5 / 6),
        ([2, NAN], [2, 2], 0.5),
        ([1], [NAN], NAN),
    ],
)
def test_the_probability_of_improvement_counts_pairs_and_half_of_the_ties(first, second, expected):
    found = statistics.probability_of_improvement(np.array(first, float), np.array(second, float))
    assert_array_equal(found, expected)


def test_one_lucky_epoch_does_not_reach_a_threshold():
    curves = np.array([[0, 6, 0, 4, 6], [5, 5, 0, 0, 0], [0, 0, 9, 0, 0], [NAN, NAN, 5, 0, 0]])
    assert_array_equal(statistics.epochs_to_reach(curves, 5, window=1), [2, 1, 3, 3])
    assert_array_equal(statistics.epochs_to_reach(curves, 5, window=2), [5, 2, INF, 3])
    assert_array_equal(statistics.epochs_to_reach(curves, 5, window=6), [INF] * 4)
    assert_array_equal(statistics.epochs_to_reach(curves, NAN, window=1), [INF] * 4)


def test_the_last_bin_may_be_short():
    assert_array_equal(statistics.binned(np.array([[1, 3, NAN, 4, 9]]), 2), [[2, 4, 9]])
