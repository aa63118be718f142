"""Inputs with which the fuzzers once caused a hang, a panic or a model that would not load."""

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


def test_a_row_without_a_label_names_no_state(tmp_path):
    (tmp_path / "counts.csv").write_text("from,-,b\n,1,2\nb,3,4\n")
    mk.Chain.fit(tmp_path / "counts.csv", layout="counts").save(tmp_path / "model.json")
    assert mk.load(tmp_path / "model.json").states == ["-", "b"]


@pytest.mark.parametrize("labels", [["", "x"], {"a": "", "b": "x"}])
def test_no_state_can_be_given_an_empty_name(labels):
    with pytest.raises(mk.UsageError, match="empty name"):
        mk.Chain.fit([["a", "b", "a"]], labels=labels)
