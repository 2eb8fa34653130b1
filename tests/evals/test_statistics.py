"""Against values that were worked out by hand, by enumeration, or from the binomial distribution."""

import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jazz_workers.evals.statistics import agreement, compare, estimate, rates, sign_flip_test

T, F = True, False


def test_the_three_rates():
    assert [rate.value for rate in rates([[T, T, T], [T, F, F], [F, F, F], [F, T, T], [T, T, T]])] == pytest.approx(
        [9 / 15, 4 / 5, 2 / 5]
    )


@pytest.mark.parametrize(("passed", "cases"), [(10, 20), (27, 30), (1, 6), (5, 5)])
def test_a_bootstrap_of_ones_and_zeros_gives_the_binomials_quantiles(passed, cases):
    p = passed / cases
    cumulative = list(
        itertools.accumulate(math.comb(cases, n) * p**n * (1 - p) ** (cases - n) for n in range(cases + 1))
    )
    low, high = (next(n for n, total in enumerate(cumulative) if total >= q) / cases for q in (0.025, 0.975))
    found = estimate([1] * passed + [0] * (cases - passed))
    assert (found.low, found.high) == pytest.approx((low, high))


@given(st.lists(st.fractions(-1, 1, max_denominator=4), min_size=1, max_size=8))
@pytest.mark.slow
def test_the_exact_test_agrees_with_trying_every_sign(gains):
    totals = [sum(map(Fraction.__mul__, gains, signs)) for signs in itertools.product((1, -1), repeat=len(gains))]
    assert sign_flip_test(gains) == sum(abs(total) >= abs(sum(gains)) for total in totals) / len(totals)


def test_five_cases_that_all_got_better_are_within_noise_and_six_are_not():
    five, six = (compare([([F], [T])] * n + [([T], [T])] * 4) for n in (5, 6))
    assert (five.p_value, five.within_noise, six.p_value, six.within_noise) == (2 / 32, True, 2 / 64, False)
    assert (six.difference.value, six.better, six.worse) == (0.6, 6, 0)


def test_agreement():
    assert agreement([1, 2, 3, 4, 5], [2, 1, 4, 3, 5]) == pytest.approx(0.8) and agreement([1, 2], [3, 3]) is None
