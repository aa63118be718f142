"""A chain's tables, verbs and model files."""

import json
import pickle

import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

WEATHER = np.array([[0.7, 0.2, 0.1], [0.3, 0.3, 0.4], [0.05, 0.45, 0.5]])
PATHS = pd.DataFrame(
    {
        "path": ["a > b > c", "b > a", "c", "a > rare > c", "c > b > b"],
        "conversions": [5, 2, 0, 1, 3],
        "value": [50.0, 8, 0, 1, 30],
        "nulls": [7, 1, 9, 0, 4],
    }
)


def frame(chain, name, **options):
    table = chain.table(name, **options).to_pandas()
    return table.set_index("state").sort_index() if "state" in table else table


def as_events(paths):
    """The same journeys, each conversion an event of its own."""
    rows = []
    for path, conversions, value, nulls in paths.itertuples(index=False):
        for number in range(conversions + nulls):
            user = f"{path} {number}"
            rows += [(user, page, None) for page in path.split(" > ")]
            rows += [(user, "buy", value / conversions)] if number < conversions else []
    return pd.DataFrame(rows, columns=["user", "page", "worth"])


def test_a_hand_built_chain_answers_as_dense_algebra_does():
    for matrix in (WEATHER, WEATHER.tolist(), sparse.coo_array(WEATHER)):
        chain = mk.Chain(transitions=matrix, states=["dry", "mixed", "wet"])
        limit = np.linalg.matrix_power(WEATHER, 500)[0]
        assert chain.table("states")["stationary"] == pytest.approx(limit, rel=1e-12)
        steps = np.linalg.solve(np.eye(2) - WEATHER[:2, :2], np.ones(2))
        assert chain.table("hitting", target="wet")["steps"] == pytest.approx([*steps, 0])
        third = chain.predict(after="mixed", steps=3).to_pandas().query("step == 3")
        expected = np.linalg.matrix_power(WEATHER, 3)[1]
        assert list(third.sort_values("state")["probability"]) == pytest.approx(expected)
        assert chain.log_likelihood is None


def test_hand_typed_rows_are_rescaled_or_refused_by_name():
    assert mk.Chain([[0.333] * 3] * 3).table("transitions")["probability"] == pytest.approx(1 / 3)
    for row in ([0.5, 0.4], [1.5, -0.5], [np.nan, 1]):
        with pytest.raises(mk.ModelError, match='"b"'):
            mk.Chain([[1, 0], row], ["a", "b"])


def test_too_many_states_are_refused_before_any_memory_is_taken():
    with pytest.raises(mk.ModelError, match="at most 50 million states"):
        mk.Chain(sparse.coo_array((10**10, 10**10)))


def test_pages_seen_only_first_or_last_are_in_the_tables_without_an_invented_row():
    chain = mk.Chain.fit([["first", "mid", "last"], ["alone"], ["first", "mid"]])
    states = frame(chain, "states")
    assert states.to_dict("list") == {
        "visits": [1, 2, 1, 2],
        "entry": pytest.approx([1 / 3, 2 / 3, 0, 0]),
        "exit": [1, 0, 1, 0.5],
        "stationary": pytest.approx([1 / 7, 2 / 7, 2 / 7, 2 / 7]),
    }
    assert set(chain.table("transitions")["from"]) == {"first", "mid"}
    with pytest.warns(mk.ModelWarning, match='ever left "last"'):
        chain.predict(after="last")
    assert not frame(mk.Chain.fit([["a", "b"]], ends="cut"), "states")["exit"].any()


def test_two_closed_classes_are_listed_and_weighted_by_entry():
    chain = mk.Chain.fit([list("sxyxy"), list("szz"), list("zz"), list("zzz")])
    assert list(frame(chain, "states")["stationary"]) == pytest.approx([0, 0.125, 0.125, 0.75])
    classes = frame(chain, "classes").fillna(0)
    assert classes.to_numpy().tolist() == [[1, False, 0], [2, True, 2], [2, True, 2], [3, True, 1]]
    assert "{x, y} with period 2" in " ".join(str(chain).split())
    assert frame(chain, "absorption").to_numpy().tolist() == [
        ["s", "x, y", 0.5, 1],
        ["s", "z", 0.5, 1],
    ]


def test_a_stray_loop_keeps_the_long_run_out_of_a_sites_summary():
    visits = np.random.default_rng(0).integers(0, 30, (200, 5)).tolist()
    assert "  stationary\n" in str(mk.Chain.fit(visits))
    summary = str(mk.Chain.fit([*visits, [0, 99, 99]]))
    assert "  stationary\n" not in summary
    assert "Closed classes" not in summary


def test_half_a_million_states_in_one_line():
    states = mk.Chain.fit(np.arange(500_000), goal=499_999).table("states")
    assert np.allclose(states["stationary"], 2e-6, rtol=1e-9, atol=0)
    assert np.array_equal(states["steps_to_goal"], np.arange(500_000)[::-1])


@pytest.mark.parametrize("order", [1, 2])
def test_counted_paths_and_their_events_give_one_attribution(order):
    counted = frame(mk.Chain.fit(PATHS, order=order), "attribution")
    events = mk.Chain.fit(as_events(PATHS), goal="buy", value="worth", order=order)
    pd.testing.assert_frame_equal(frame(events, "attribution"), counted, rtol=1e-12)
    assert (counted > 0).all(axis=0)[["removal_effect", "conversions", "value", "linear"]].all()
    assert list(counted.sum()[1:]) == pytest.approx([11, 89, 11, 11, 11, 89, 89, 89])
    assert list(counted["first_touch"]) == [6, 2, 3, 0]
    assert list(counted["last_touch_value"]) == pytest.approx([8, 30, 51, 0])


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_a_value_of_one_credits_as_the_count_does_at_any_scale(scale):
    paths = PATHS.assign(value=PATHS["conversions"])
    expected = frame(mk.Chain.fit(paths), "attribution")["conversions"] * scale
    paths[["conversions", "value", "nulls"]] *= scale
    credit = frame(mk.Chain.fit(paths), "attribution")
    assert np.allclose(credit[["conversions", "value"]].T, expected, rtol=1e-12, atol=0)


def test_conversions_with_nothing_before_them_stay_with_the_goal():
    credit = frame(mk.Chain.fit([["a", "buy", "buy"], ["a"]], goal="buy"), "attribution")
    assert credit[["conversions", "first_touch"]].to_numpy().tolist() == [[2, 1], [0, 1]]


def test_a_large_chain_attributes_to_its_busiest_states_and_says_so():
    rows = np.random.default_rng(0).integers(0, 1200, (3000, 10))
    chain = mk.Chain.fit(rows, goal=0)
    table, everything = chain.table("attribution"), frame(chain, "attribution", top=2000)
    assert "1,000 most visited of 1,199" in table.notes[0]
    assert "1,000 most visited of 1,199" in " ".join(str(chain).split())
    assert (everything["removal_effect"] > 0).sum() == 1199
    assert np.allclose(table["removal_effect"], everything["removal_effect"][table["state"]])


@pytest.mark.parametrize(
    ("conversions", "nulls", "rate"),
    [(2238, 7762, "22.4%"), (1, 1999, "0.0500%"), (2499, 1, "99.96%"), (3, 0, "100%")],
)
def test_the_summary_gives_the_conversion_rate_in_percent(conversions, nulls, rate):
    paths = {"path": ["a > b"], "conversions": [conversions], "nulls": [nulls]}
    assert f"a conversion rate of {rate} (" in " ".join(str(mk.Chain.fit(paths)).split())


def test_what_if_gives_the_rate_of_data_in_which_it_happened():
    chain = mk.Chain.fit([["cart", "buy"]] + [["cart"]] * 3, goal="buy")
    answer = chain.table("what_if", transition=("cart", "buy"), rate=[0.5, 1])
    assert list(answer["conversion_rate"]) == [0.25, 0.25]
    assert list(answer["new_conversion_rate"]) == [0.5, 1]
    assert "not a causal one" in answer.notes[0]
    assert frame(chain, "sensitivity").to_numpy().tolist() == [["cart", "buy", 1, 0.25, 1, 1]]
    assert list(chain.table("routes")["route"]) == ["cart", "cart > buy"]


def test_compare_is_fishers_test_with_the_planted_change_first():
    changed = WEATHER.copy()
    changed[0] = [0.5, 0.2, 0.3]
    first, second = (
        mk.Chain.fit(mk.Chain(matrix).simulate(3000, seed=seed)["state"])
        for seed, matrix in enumerate([WEATHER, changed])
    )
    rows = first.compare(second).to_pandas()
    assert set(rows[rows["significant"]]["from"] + rows["to"][:2]) == {"00", "02"}
    totals = rows.groupby("from")[["first_count", "second_count"]].transform("sum").to_numpy()
    counts = rows[["first_count", "second_count"]].to_numpy()
    exact = [
        stats.fisher_exact([one, total - one])[1] for one, total in zip(counts, totals, strict=True)
    ]
    assert np.allclose(rows["p_adjusted"], np.minimum(np.multiply(exact, 9), 1), rtol=1e-8, atol=0)


def test_auto_finds_the_order_and_predict_backs_off():
    chain = mk.Chain.fit([list("axb" * 5), list("cxd" * 5)] * 20, order="auto")
    assert chain.order == 2
    assert list(chain.table("selection")["chosen"]) == [False, True, False, False]
    assert list(chain.predict(after=["a", "x"])["state"]) == ["b"]
    for unseen in (["b", "x"], ["new", "x"]):
        assert list(chain.predict(after=unseen)["probability"]) == [0.5, 0.5]
    assert list(chain.predict([list("ax"), list("cx")])["state"]) == ["b", "d"]


def test_top_keeps_the_leading_rows():
    chain = mk.Chain.fit([list("zyyy"), list("zx"), list("zyx"), list("x")])
    tops = [list(chain.table(name, top=2)["state"]) for name in ("states", "entries", "exits")]
    assert tops == [["y", "x"], ["z", "x"], ["x", "y"]]
    best = chain.predict([list("z"), list("zy")], top=1)
    assert best.to_pandas().to_numpy().tolist() == [[0, 1, "y", 2 / 3], [1, 1, "y", 2 / 3]]


def test_flow_and_moves_retell_sequences_that_the_order_covers():
    sequences = [list("ab"), list("ab"), list("ac"), list("d")]
    chain = mk.Chain.fit(sequences, order=2)
    assert frame(chain, "flow", top=1).fillna("").to_numpy().tolist() == [
        [1, "a", "b", 0.5, False],
        [1, "a", "", 0.25, False],
        [1, "", "", 0.25, True],
        [2, "b", "", 0.5, True],
        [2, "", "", 0.25, True],
    ]
    assert frame(chain, "moves").equals(frame(mk.Chain.fit(sequences), "transitions"))


def test_score_names_each_session_and_finds_the_unusual_one():
    usual = [(user, step, page) for user in range(30) for step, page in enumerate("abc")]
    odd = [(7, 100, "c"), (7, 101, "a"), (7, 102, "new")]
    chain = mk.Chain.fit(pd.DataFrame(usual, columns=["user", "t", "page"]), session_gap=10)
    scores = chain.score(pd.DataFrame(odd + usual, columns=["user", "t", "page"])).to_pandas()
    assert len(scores) == 31
    worst = scores.loc[scores["per_step"].idxmin()]
    assert list(worst[["user", "t", "steps", "unseen"]]) == [7, 100, 3, 2]
    assert np.isfinite(worst["log_likelihood"])


def test_simulated_events_can_be_fitted_and_scored_as_they_are(examples):
    chain = mk.Chain.fit(examples / "clicks.csv", session_gap="30m", goal="purchase")
    drawn = chain.simulate(1000, sequences=30_000, seed=1)
    assert drawn.columns == ["user", "time", "page", "state"]
    again = mk.Chain.fit(drawn, goal="purchase")
    figures = ["entry", "exit", "conversion_probability"]
    assert np.allclose(frame(again, "states")[figures], frame(chain, "states")[figures], atol=0.02)
    assert len(chain.score(drawn)) == 30_000


def test_smoothing_changes_probabilities_only_when_asked():
    chain = mk.Chain.fit([["a", "b"], ["a", "b"], ["a"]], smoothing=1)
    assert frame(chain, "transitions").iloc[:, 2:4].to_numpy().tolist() == [[0, 0.25], [2, 0.75]]
    assert list(chain.table("states")["exit"]) == pytest.approx([1 / 3, 1])


CHAINS = {
    "paths": lambda: mk.Chain.fit(PATHS),
    "order": lambda: mk.Chain.fit(as_events(PATHS), goal="buy", value="worth", order=range(2, 4)),
    "many": lambda: mk.Chain.fit(np.arange(400) * 7 % 53, ends="cut", absorbing=3, smoothing=0.5),
    "by hand": lambda: mk.Chain(WEATHER * 0.999, start=[0.1, 0.2, 0.7], goal=2),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_saved_chain_gives_the_same_tables(tmp_path, name):
    chain = CHAINS[name]()
    copies = [pickle.loads(pickle.dumps(chain))]
    for path in (tmp_path / "chain.json", tmp_path / "chain.parquet"):
        chain.save(path)
        copies.append(mk.load(path))
    for copy in copies:
        assert (copy.to_json(), str(copy)) == (chain.to_json(), str(chain))
        for table in set(chain.tables) - {"hitting", "what_if"}:
            assert frame(copy, table).equals(frame(chain, table))


def test_a_damaged_model_file_is_refused_or_works(tmp_path):
    """Whatever a field is replaced by, no question may panic."""
    refused = 0
    for make in (CHAINS["paths"], CHAINS["order"], CHAINS["by hand"]):
        fields = json.loads(make().to_json())
        for name, field in fields.items():
            wrongs = [None, 0, 10**9, [], [[99]], {"from": [99], "to": [0], "value": [1]}]
            if isinstance(field, list):
                wrongs += [field[1:], field[::-1], field[:1] * len(field), [-1] * len(field)]
            for wrong in wrongs:
                (tmp_path / "chain.json").write_text(json.dumps(fields | {name: wrong}))
                try:
                    chain = mk.load(tmp_path / "chain.json")
                except mk.ModelError:
                    refused += 1
                    continue
                assert str(chain)
                assert len(chain.simulate())
                assert chain.predict()["probability"].sum() == pytest.approx(1)
    assert refused > 100


@pytest.mark.parametrize("order", [1, 2])
def test_daily_models_roll_up_into_the_whole(command, order):
    events = as_events(PATHS)
    days = [events[events["user"].str.startswith("a") == first] for first in (True, False)]
    options = {"goal": "buy", "value": "worth", "order": order}
    chains = [mk.Chain.fit(day, **options) for day in days]
    chains[0].save(command.folder / "monday.json")
    chains[1].save(command.folder / "tuesday.parquet")
    command("fit", "chain", "monday.json", "tuesday.parquet", "-o", "week.json")
    whole = mk.Chain.fit(events, **options)
    for week in (mk.load(command.folder / "week.json"), mk.Chain.fit(chains)):
        for table in ("transitions", "states", "attribution"):
            pd.testing.assert_frame_equal(frame(week, table), frame(whole, table), rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "what"),
    [({"order": 2}, "order"), ({"group": "r*"}, "grouping"), ({"max_states": 3}, "grouping")],
)
def test_models_counted_differently_do_not_roll_up(command, options, what):
    mk.Chain.fit(PATHS).save(command.folder / "one.json")
    mk.Chain.fit(PATHS, **options).save(command.folder / "other.json")
    error = command("fit", "chain", "one.json", "other.json", status=1).stderr
    assert "other.json" in error
    assert what in error


def test_verbs_for_hidden_states_name_the_ones_to_use():
    with pytest.raises(mk.UsageError, match="predict or score"):
        mk.Chain(WEATHER).decode([0, 1])
