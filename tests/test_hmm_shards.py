"""Fitting to data in parts, by the calls that Spark makes, against fitting to the whole."""

import warnings

import markovkit as mk
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from markovkit import _native
from markovkit._data import prepare
from markovkit._options import to_json
from numpy.testing import assert_allclose, assert_array_equal

TRUTH = mk.HMM(
    start=[0.5, 0.3, 0.2],
    transitions=[[0.9, 0.07, 0.03], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]],
    emissions=[
        mk.Gaussian([[0, 1], [3, 0], [6, 2]], [[1, 1], [0.5, 2], [2, 1]], columns=["a", "b"]),
        mk.Poisson([1, 4, 9], column="n"),
        mk.Categorical(
            [[0.7, 0.2, 0.1], [0.2, 0.7, 0.1], [0.3, 0.3, 0.4]], list("xyz"), column="s"
        ),
    ],
)
ROWS = TRUTH.simulate(120, sequences=12, seed=1).to_pandas().rename(columns={"sequence": "id"})
ROWS.loc[::17, "a"] = np.nan
ROLES = {"id": "id", "time": "step"}


def cut(rows, count=4):
    """Parts that hold whole ids, in no order of time, and one that is empty."""
    table = pa.Table.from_pandas(rows.sample(frac=1, random_state=0), preserve_index=False)
    owners = table["id"].to_numpy() % count
    parts = [table.filter(owners == part) for part in range(count)]
    return [*parts, table.slice(0, 0)]


def without_id(part):
    return part.set_column(0, "id", pa.nulls(len(part), part["id"].type))


def fit(parts, reading, arrange=list, **options):
    json = to_json(options)
    step, _ = _native.first_hmm_round(prepare(parts[0], reading), json)
    while not isinstance(step, _native.Model):
        shards = [_native.learn_hmm_shard(prepare(part, {}), json, step) for part in parts]
        step = _native.merge_hmm_shards(arrange(shards), json, step)
    return mk.HMM._wrap(step)


def fit_both(rows, reading, parts=None, **options):
    with warnings.catch_warnings(action="ignore", category=mk.ModelWarning):
        whole = mk.HMM.fit(rows, **reading, **options)
    return fit(parts or cut(rows), reading, **options), whole


def assert_same(ours, whole, tolerance):
    mine, theirs = ours.table("parameters"), whole.table("parameters")
    assert_array_equal(mine["name"], theirs["name"])
    assert_allclose(mine["estimate"], theirs["estimate"], rtol=0, atol=tolerance)
    assert_allclose(ours.bic, whole.bic, rtol=1e-9)
    assert ours.converged == whole.converged


FORMS = [
    {"columns": ["a", "b", "n", "s"], "emission": ["n=poisson"]},
    {"columns": ["a", "b"], "covariance": "tied", "stationary": True},
    {"columns": "a", "components": 2},
    {"columns": "a", "emission": "student-t"},
    {"columns": "a", "lags": 1, "inputs": "b"},
]


@pytest.mark.filterwarnings("ignore::markovkit.ModelWarning")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("steps", [{"max_iterations": 10, "tolerance": 0}, {"max_iterations": 90}])
def test_from_the_same_start_parts_give_the_model_of_the_whole(form, steps):
    init = mk.HMM.fit(ROWS[:400], **ROLES, **form, states=3, restarts=1, max_iterations=3)
    ours, whole = fit_both(ROWS, ROLES, init=init, **steps)
    assert_same(ours, whole, 1e-9)
    assert ours._native.warnings() == whole._native.warnings()
    errors = [model.table("parameters")["std_error"] for model in (ours, whole)]
    assert_allclose(*errors, rtol=1e-3)
    ahead = [model.predict(steps=1).to_pandas() for model in (ours, whole)]
    pd.testing.assert_frame_equal(*ahead, atol=1e-7)


def test_leaps_and_fixed_parameters_are_those_of_the_whole():
    emission = mk.Gaussian([0.9, 1, 1.2], [1, 2, 1], column="b")
    init = mk.HMM(start=TRUTH.start, transitions=np.full((3, 3), 1 / 3), emissions=emission)
    options = {"fixed": "means[0]", "max_iterations": 110, "tolerance": 0}
    assert_same(*fit_both(ROWS, ROLES, init=init, **options), 1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"states": range(2, 5), "emission": ["n=poisson"]},
        {"state": "known"},
        {"states": 2, "left_to_right": True},
    ],
)
def test_from_scratch_parts_reach_the_optimum_of_the_whole(options):
    # One part alone has the symbol "w", and another has neither symbols nor known states.
    rows = ROWS.assign(known=ROWS.state.where(ROWS.index % 9 == 0))
    rows.loc[(rows.id == 1) & (rows.step % 30 == 0), "s"] = "w"
    rows.loc[rows.id % 4 == 2, ["s", "known"]] = None
    ours, whole = fit_both(rows, ROLES | {"columns": ["a", "n", "s"]}, **options)
    assert ours.states == whole.states
    assert_same(ours, whole, 1e-3)
    assert ("looks like counts" in str(ours)) == ("looks like counts" in str(whole))


def test_states_that_no_part_has_together_are_found():
    rows = ROWS[["id", "step"]].assign(x=np.random.default_rng(0).normal(size=len(ROWS)))
    rows["x"] += 8 * (rows.id % 4) * (rows.step > 60)
    assert_same(*fit_both(rows, ROLES, states=4), 1e-3)


def test_rows_without_an_id_are_counted_and_the_order_of_shards_is_no_matter():
    rows = ROWS[["id", "step", "a"]]
    parts = cut(rows)
    nameless = without_id(parts[0].slice(0, 5))
    model = fit([*parts, nameless], {}, states=2)
    assert "5 rows with no id" in str(model)
    assert_same(model, mk.HMM.fit(rows, states=2), 1e-3)
    assert fit([*parts, nameless], {}, lambda s: s[::-1], states=2).to_json() == model.to_json()


def test_what_cannot_be_learnt_from_parts_is_refused():
    parts, reading = cut(ROWS), ROLES | {"columns": "a"}
    with pytest.raises(mk.DataError, match="no rows"):
        fit([without_id(parts[0])], reading)
    with pytest.raises(mk.DataError, match="constant"):
        fit(cut(ROWS.assign(a=1.5)), reading)
    with pytest.raises(mk.UsageError, match="one machine"):
        fit(parts, reading, backtest=True)
    strict = mk.HMM(start=[1], transitions=[[1]], emissions=mk.Poisson([0], column="n"))
    with pytest.raises(mk.DataError, match="no state"):
        fit(parts, ROLES, init=strict)
    first, ids = _native.first_hmm_round(prepare(parts[0], reading), None)
    assert ids == ["id"]
    shards = [_native.learn_hmm_shard(prepare(part, {}), None, first) for part in parts]
    with pytest.raises(mk.UsageError, match="not of this round"):
        _native.merge_hmm_shards(shards, None, _native.merge_hmm_shards(shards, None, first))
