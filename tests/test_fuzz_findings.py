"""Inputs with which the fuzzers once made a parser or a verb hang or panic."""

import markovkit as mk
import pytest
from scipy import stats


@pytest.mark.parametrize("rate", [9e5, 2e6, 1e9, 2e16])
def test_a_huge_poisson_rate_has_its_interval(rate):
    model = mk.HMM(start=[1], transitions=[[1]], emissions=mk.Poisson(rates=[rate]))
    table = model.predict([round(rate)])
    ends = [table["x0_low_95"][0], table["x0_high_95"][0]]
    if rate < 1e15:
        assert ends == list(stats.poisson.interval(0.95, rate))
    else:
        assert ends == pytest.approx(stats.norm.interval(0.95, rate, rate**0.5), rel=1e-14)
