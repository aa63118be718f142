"""Data that lies in parts gives the chain of the whole."""

import json
from unittest import mock

import markovkit as mk
import numpy as np
import pyarrow as pa
import pytest
from markovkit import _native
from markovkit._data import prepare
from markovkit._options import to_json

ROWS = 1500


def events():
    """Rows in no order, some without an id, a time or a page. Later pages are rare."""
    rng = np.random.default_rng(0)

    def some_missing(cells):
        return pa.array(cells, mask=rng.random(ROWS) < 0.03)

    return pa.table(
        {
            "user": some_missing(rng.integers(0, 40, ROWS)),
            "time": some_missing(1_700_000_000 + 600 * rng.integers(0, 200, ROWS)),
            "page": some_missing(rng.geometric(0.35, ROWS).clip(max=12).astype(str)),
            "device": rng.choice(["phone", "desk"], ROWS),
            "worth": rng.integers(0, 50, ROWS),
        }
    )


def by_user(table):
    """An empty part, one of null ids alone, and five of whole users."""
    users = (table["user"].to_numpy() % 5).astype(str)
    return [table[:0], *(table.filter(users == part) for part in np.unique(users))]


def fit_parts(whole, parts, **keywords):
    """The chain of `parts`, and the id by which the first round says that they must be cut."""
    found = {}

    def fit(data, reading, /, **options):
        text = to_json(options)
        current, found["id"] = _native.first_chain_round(prepare(data[:200], reading), text)
        while isinstance(current, str):
            shards = [_native.count_chain_shard(prepare(part, {}), text, current) for part in parts]
            shards = [_native.add_chain_shards(shards[:3:-1]), *shards[:4]]
            current = _native.merge_chain_shards(shards, text, current)
        return mk.Chain._wrap(current)

    with mock.patch.object(mk.Chain, "_fit", fit):
        return mk.Chain.fit(whole, **keywords), found["id"]


def assert_same(chain, whole):
    def fields(model):
        return json.loads(model.to_json(), parse_float=lambda text: float(f"{float(text):.9g}"))

    assert fields(chain) == fields(whole)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"session_gap": "30m", "goal": "6", "value": "worth", "order": 2},
        {"goal": ["12", "never"], "collapse_repeats": True, "segment": "device=phone"},
        {"order": "auto", "ends": "cut", "absorbing": "3"},
        {"labels": list("lkjihgfedcba"), "min_visits": 30, "goal": "a"},
        {"labels": {3: "c", 1: "a"}, "group": "1*=teens", "max_states": 5, "smoothing": 0.5},
        {"since": "2023-11-15", "until": "2023-11-15 12:00", "outside": True},
        {"id": ["user", "device"], "time": "none"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:No sequence reached")
def test_parts_of_whole_ids_give_the_model_of_all_events(options):
    table = events()
    untimed = table[:3].set_column(0, "user", pa.array([99] * 3))
    untimed = untimed.set_column(1, "time", pa.nulls(3, pa.int64()))
    whole = pa.concat_tables([table, untimed])
    chain, ids = fit_parts(whole, [*by_user(table), untimed], **options)
    assert ids == options.get("id", ["user"])
    assert_same(chain, mk.Chain.fit(whole, **options))


@pytest.mark.parametrize(
    "columns",
    [
        {"path": ["a > b", "c", "b > c > a"], "conversions": [1, 0, 2], "nulls": [3, 1, 0]},
        {"p1": ["a", "b", "c"], "p2": ["b", None, "a"], "p3": ["a", None, None]},
        {"from": ["a", "b", "a"], "to": ["b", "c", "a"], "count": [2, 0.5, 1]},
        {"from": ["a", "b", "a"], "to": ["b", "a", "a"], "percent": [25, 100, 75]},
        {"from": ["z", "y", "x"], "z": [1, 0, 0], "y": [2, 4, 0], "x": [0, 0, 0]},
    ],
)
def test_rows_that_stand_alone_may_be_cut_anywhere(columns):
    table = pa.table(columns)
    chain, ids = fit_parts(table, [table[:0], *(table[row : row + 1] for row in range(3))])
    assert ids is None
    assert_same(chain, mk.Chain.fit(table))


def test_parts_with_no_usable_row_say_what_was_left_out():
    table = events()
    nameless = table.filter(table["user"].is_null())
    with pytest.raises(mk.DataError, match=f"{len(nameless)} rows with no id"):
        fit_parts(table, [table[:0], nameless])
