"""Every layout and clean-up option, against counts made in plain Python."""

import collections
import csv
import datetime
import itertools
import json
import os
import random

import markovkit as mk
import numpy as np
import pandas as pd
import polars as pl
import pytest

PAGES = ["/a/b", "/ab", "007", "7", "NA", "null", "(exit)"]


def moves(chain):
    table = chain.table("transitions")
    return dict(zip(zip(table["from"], table["to"], strict=True), table["count"], strict=True))


def column(chain, name, table="states"):
    rows = chain.table(table)
    return dict(zip(rows["state"], rows[name], strict=True))


def assert_counts(chain, sequences):
    pairs = (pair for sequence in sequences for pair in itertools.pairwise(sequence))
    assert moves(chain) == collections.Counter(pairs)
    for table, place in (("entries", 0), ("exits", -1)):
        counted = +collections.Counter(column(chain, "count", table))
        assert counted == collections.Counter(sequence[place] for sequence in sequences)


def some_sequences(seed=0, count=60):
    rng = random.Random(seed)
    return [rng.choices(PAGES, k=rng.randint(1, 7)) for _ in range(count)]


def some_events(seed=0, count=3000, users=40):
    """Rows in no order, with many equal times."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": rng.integers(0, users, count).astype(str),
            "time": pd.Timestamp("2024-03-01")
            + pd.to_timedelta(rng.integers(0, 200, count) * 10, "m"),
            "page": rng.choice(PAGES, count),
        }
    )


def sessions(events, gap=pd.Timedelta.max, goal=None):
    found = []
    for _, rows in events.sort_values("time", kind="stable").groupby("user"):
        last = None
        for time, page in zip(rows["time"], rows["page"], strict=True):
            if last is None or time - last > gap or found[-1][-1] == goal:
                found.append([])
            found[-1].append(page)
            last = time
    return found


@pytest.mark.parametrize("goal", [None, "007"])
@pytest.mark.parametrize("ordered", [False, True])
def test_sessions_end_at_a_gap_or_goal_and_equal_times_keep_file_order(tmp_path, ordered, goal):
    events = some_events()
    if ordered:
        events = events.sort_values("time", kind="stable")
    events.to_csv(tmp_path / "log.csv", index=False)
    events.to_parquet(tmp_path / "log.parquet", index=False)
    events.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
    events[:1000].to_csv(tmp_path / "first.csv.gz", index=False)
    events[1000:].to_parquet(tmp_path / "rest.parquet", index=False)
    files = [tmp_path / name for name in ("log.csv", "log.parquet", "log.jsonl")]
    coded = pl.from_pandas(events).cast({"user": pl.Categorical, "page": pl.Categorical})
    expected = sessions(events, pd.Timedelta("30min"), goal)
    for data in [*files, [tmp_path / "first.csv.gz", tmp_path / "rest.parquet"], events, coded]:
        assert_counts(mk.Chain.fit(data, session_gap="30m", goal=goal), expected)


def test_without_a_gap_only_the_id_splits_sessions():
    events = some_events()
    assert_counts(mk.Chain.fit(events), sessions(events))


def test_long_sessions_are_credited_and_scored_state_by_state():
    events = some_events()
    events.loc[::40, "page"] = "buy"
    whole = sessions(events, goal="buy")
    ours, theirs = (mk.Chain.fit(data, goal="buy") for data in (events, whole))
    assert column(ours, "linear", "attribution") == pytest.approx(
        column(theirs, "linear", "attribution")
    )
    assert sorted(ours.score(events)["per_step"]) == sorted(ours.score(whole)["per_step"])


def test_a_gap_is_a_duration_or_a_number_in_the_times_own_unit():
    events = some_events()
    expected = sessions(events, pd.Timedelta("20min"))
    assert_counts(mk.Chain.fit(events, session_gap=datetime.timedelta(minutes=20)), expected)
    minutes = (events["time"] - pd.Timestamp("2024-03-01 12:00")).dt.total_seconds() / 60
    assert_counts(mk.Chain.fit(events.assign(time=minutes), session_gap=20), expected)


def test_disorder_late_in_a_pipe_replays_it_on_any_number_of_threads(command):
    events = some_events(count=60_000, users=900).sort_values("time", kind="stable")
    events = pd.concat([events[1:], events[:1]])
    texts = set()
    for threads in ("1", "3"):
        command(
            *("fit", "chain", "-", "--goal", "7", "-o", "model.json"),
            input=events.to_csv(index=False),
            env=os.environ | {"RAYON_NUM_THREADS": threads},
        )
        texts.add((command.folder / "model.json").read_text())
    assert len(texts) == 1
    assert_counts(mk.load(command.folder / "model.json"), sessions(events, goal="7"))


def test_rows_without_an_id_or_time_are_left_out_and_counted(tmp_path):
    rows = ["u1,1,a", ",2,b", "NULL,3,c", "u1,,c", "u1,4,", "u1,5,b", "u2,1,a"]
    (tmp_path / "log.csv").write_text("\n".join(["user,time,page", *rows]))
    chain = mk.Chain.fit(tmp_path / "log.csv")
    assert_counts(chain, [["a", "b"], ["a"]])
    summary = " ".join(str(chain).split())
    assert "2 sessions of 2 visitors" in summary
    assert "Read 7 rows and used 3" in summary
    assert "2 rows with no id, 1 row with no state, 1 row with no time" in summary
    assert "u1" not in chain.to_json()


def test_an_id_may_be_several_columns_and_nested_as_in_a_ga4_export(tmp_path):
    def event(user, session, second, page):
        parameters = [
            {"key": "ga_session_id", "value": {"string_value": None, "int_value": session}},
            {"key": "page_location", "value": {"string_value": page, "int_value": None}},
        ]
        time = (1_700_000_000 + second) * 10**6
        return {"user_pseudo_id": user, "event_timestamp": time, "event_params": parameters}

    rows = [
        event("1", 23, 1, "b"),
        event("12", 3, 2, "c"),
        event("1", 23, 0, "a"),
        event("1", 4, 3, "a"),
    ]
    (tmp_path / "ga4.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pl.DataFrame(rows).write_parquet(tmp_path / "ga4.parquet")
    for name in ("ga4.jsonl", "ga4.parquet"):
        ids = ["user_pseudo_id", "event_params.ga_session_id"]
        chain = mk.Chain.fit(tmp_path / name, id=ids, state="event_params.page_location")
        assert_counts(chain, [["a", "b"], ["c"], ["a"]])


def padded(sequences):
    return [sequence + [""] * (7 - len(sequence)) for sequence in sequences]


TEXTS = {
    "lines.txt": lambda rows: [" ".join(row) for row in rows],
    "ragged.csv": lambda rows: [",".join(row) for row in rows],
    "quoted.csv": lambda rows: ["sep=,", *(",".join(f'"{page}"' for page in row) for row in rows)],
    "remarks.csv": lambda rows: [
        "p1,p2,p3,p4,p5,p6,p7,remarks",
        *(f"{','.join(row)},fine" for row in padded(rows)),
    ],
    "arrows.txt": lambda rows: [" > ".join(row) for row in rows],
    "paths.csv": lambda rows: ["path", *(" > ".join(row) for row in rows)],
    "counted.csv": lambda rows: [
        "journey,n",
        *(f"{path},{n}" for path, n in collections.Counter(map(">".join, rows)).items()),
    ],
    "wide.csv": lambda rows: [
        "visit,p1,p2,p3,p4,p5,p6,p7",
        *(f"{n},{','.join(row)}" for n, row in enumerate(padded(rows))),
    ],
    "headless.csv": lambda rows: [f"u{n},{','.join(row)}" for n, row in enumerate(padded(rows))],
    "numbered.txt": lambda rows: [f"{n} {' '.join(row)}" for n, row in enumerate(rows, 1)],
    "untimed.csv": lambda rows: [
        "session,page",
        *(f"{n},{page}" for n, row in enumerate(rows) for page in row),
    ],
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("seed", range(3))
def test_each_layout_is_recognised_and_read_again_to_score(tmp_path, name, seed):
    sequences = some_sequences(seed)
    (tmp_path / name).write_text("\n".join(TEXTS[name](sequences)))
    chain = mk.Chain.fit(tmp_path / name)
    assert_counts(chain, sequences)
    assert set(chain.score(tmp_path / name)["per_step"]) == set(chain.score(sequences)["per_step"])


def test_a_wide_table_as_pandas_sorts_and_writes_it(tmp_path):
    rng = random.Random(0)
    rows = [rng.choices(range(4), k=rng.randint(1, 12)) for _ in range(40)]
    table = pd.DataFrame(dict(enumerate(row)) for row in rows)
    table = table.add_prefix("page").assign(n=2, age=np.arange(40) // 2 + 20)
    table.sort_index(axis=1).to_csv(tmp_path / "wide.csv", index=False)
    chain = mk.Chain.fit(tmp_path / "wide.csv")
    assert_counts(chain, [list(map(str, row)) for row in rows] * 2)
    assert 'The column "age" is no step' in " ".join(str(chain).split())
    assert not chain.score(tmp_path / "wide.csv")["unseen"].any()


def test_a_stray_or_quoted_mark_does_not_split_a_line(tmp_path):
    rows = [["a", "b, c", "a"], ["a", "<i>"], ["b, c", "a", "a", "a"], ["a", "a"]]
    with open(tmp_path / "lines.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert_counts(mk.Chain.fit(tmp_path / "lines.csv", layout="lines"), rows)


def test_a_flag_of_conversion_counts_the_paths_that_did_not_convert():
    chain = mk.Chain.fit({"path": ["a > b", "a > b", "b > a", "a"], "converted": [1, 0, 0, 0]})
    assert_counts(chain, ["ab", "ab", "ba", "a"])
    assert "rate of 25.0%" in " ".join(str(chain).split())


def test_queries_are_pointed_out_and_dropped_on_request():
    rows = [["/?utm=1", "/shop", "/shop?page=2"], ["/", "?"]]
    assert "--drop-queries can join" in " ".join(str(mk.Chain.fit(rows)).split())
    chain = mk.Chain.fit(rows, drop_queries=True)
    assert_counts(chain, [["/", "/shop", "/shop"], ["/", "?"]])
    assert not chain.score([["/?utm=2", "/shop"]])["unseen"].any()


def test_arrays_of_every_shape_and_type():
    codes = np.random.default_rng(0).integers(0, 5, (500, 600))
    rows = codes.astype(str).tolist()
    for data in (codes, np.asfortranarray(codes, np.float32), codes[:, :, None], list(codes), rows):
        assert_counts(mk.Chain.fit(data), rows)
    assert_counts(mk.Chain.fit(codes.ravel(), lengths=[600] * 500), rows)
    assert_counts(mk.Chain.fit(codes[:, 0]), [codes[:, 0].astype(str).tolist()])
    assert_counts(mk.Chain.fit(np.array([-3, 10**12, -3])), [["-3", str(10**12), "-3"]])


def test_no_move_is_counted_across_a_gap():
    for data in (np.array([1, 2, np.nan, 3, 1]), pd.Series(["1", "2", None, "3", "1"])):
        assert_counts(mk.Chain.fit(data), [["1", "2"], ["3", "1"]])


def test_counts_as_a_square_or_a_list_and_rates_as_percentages(tmp_path):
    texts = {
        "square": "from,up,down,out\nup,6,2,0\ndown,1,1,2\nout,0,0,0",
        "list": "from,to,count\nup,up,5\nup,down,2\ndown,up,1\ndown,down,1\ndown,out,2\nup,up,1",
        "totals": "note,from,up,down,out,Total\nok,up,6,2,0,8\nok,down,1,1,2,4",
        "capitals": "from,UP,DOWN,out\nup,6,2,0\ndown,1,1,2\nout,0,0,0",
        "percent": ",up,down,out\nup,75,25,0\ndown,25.0,25,49.9\nout,,,",
    }
    for name, text in texts.items():
        (tmp_path / "table.csv").write_text(text)
        table = mk.Chain.fit(tmp_path / "table.csv").table("transitions").to_pandas()
        table = table.set_index(["from", "to"]).sort_index()
        assert list(table["probability"]) == pytest.approx([0.25, 0.5, 0.25, 0.25, 0.75], abs=1e-3)
        assert table["low_95"].isna().all() == (name == "percent")
    (tmp_path / "table.csv").write_text("from,up,down\nup,0.5,0.5\ndown,0.5,0.4")
    with pytest.raises(mk.DataError, match=r'"down" sums to 0\.9'):
        mk.Chain.fit(tmp_path / "table.csv")


def test_an_access_log_gives_page_views_by_address_and_agent(tmp_path):
    requests = [
        (1, "10:00:00 +0000", "GET /?utm=1", 200, "Firefox"),
        (1, "10:00:01 +0000", "GET /logo.PNG?v=2", 200, "Firefox"),
        (1, "10:00:02 +0000", "GET /shop", 200, "Safari"),
        (1, "12:09:00 +0200", "GET /cart", 304, "Firefox"),
        (1, "10:05:00 +0000", "GET /shop", 200, "Firefox"),
        (1, "10:06:00 +0000", "GET /gone", 404, "Firefox"),
        (1, "10:07:00 +0000", "GET /old", 301, "Firefox"),
        (1, "10:08:00 +0000", "POST /api", 200, "Firefox"),
        (2, "10:08:00 +0000", "GET /", 200, "Mozilla/5.0 (compatible; Examplebot/2.1)"),
        (1, "10:39:01 +0000", "GET /", 200, "Firefox"),
    ]
    line = '192.0.2.{} - - [05/Mar/2024:{}] "{} HTTP/1.1" {} 5 "-" "{}"\n'
    path = tmp_path / "access.log"
    path.write_text("".join(line.format(*request) for request in requests) + "noise\n")
    chain = mk.Chain.fit(path)
    assert_counts(chain, [["/", "/shop", "/cart"], ["/shop"], ["/"]])
    assert "Read 11 rows and used 5" in " ".join(str(chain).split())
    assert "192.0.2" not in chain.to_json()
    with pytest.warns(mk.ModelWarning, match="1 row with an asset"):
        assert list(chain.score(path)["steps"]) == [3, 1, 1]
    assert {"/?utm=1", "/gone"} <= set(mk.Chain.fit(path, keep=["queries", "failed"]).states)
    foxes = mk.Chain.fit(path, segment=["agent=*fox", "path!=/c*", "referrer=-"])
    assert_counts(foxes, [["/", "/shop"], ["/"]])
    with pytest.warns(mk.ModelWarning, match="outside the segment"):
        assert list(foxes.score(path)["steps"]) == [2, 1]
    with pytest.raises(mk.UsageError, match='did you mean "agent"'):
        mk.Chain.fit(path, segment="agents=a")


def test_labels_name_codes_in_order_and_later_verbs_use_them():
    rows = [[0, 1, 3], [2, 0]]
    for labels in (["z", "y", "x", "w"], {0: "z", 1: "y", 2: "x", 3: "w"}):
        chain = mk.Chain.fit(rows, labels=labels, goal="w")
        assert chain.states == ["z", "y", "x", "w"]
        assert_counts(chain, [["z", "y", "w"], ["x", "z"]])
        assert list(chain.score(rows)["unseen"]) == [0, 0]


def test_grouping_folding_and_collapsing_apply_in_that_order():
    rows = [["/", "/item/1", "/item/2", "/x", "/y", "/"], ["/", "/item/3", "(other)", "/"]]
    options = {"group": {"/item/*": "item"}, "collapse_repeats": True}
    expected = [["/", "item", "((other))", "/"]] * 2
    for fold in ({"min_visits": 2}, {"max_states": 3}):
        chain = mk.Chain.fit(rows, **options, **fold)
        assert_counts(chain, expected)
        scores = chain.score([["/", "/item/9", "/new", "/newer"]])
        assert (scores["steps"][0], scores["unseen"][0]) == (3, 0)


def test_a_segment_and_a_period_keep_their_rows_only():
    events = some_events().assign(device=lambda rows: np.resize(["phone", "desk", "tv"], len(rows)))
    first_day = events["time"] < "2024-03-02"
    for options, kept in [
        ({"segment": {"device": ["phone", "tv"]}}, events["device"] != "desk"),
        ({"segment": "device!=tv", "until": "2024-03-01"}, (events["device"] != "tv") & first_day),
        ({"segment": "device=*e*"}, events["device"] != "tv"),
        ({"since": datetime.date(2024, 3, 2)}, ~first_day),
        ({"since": "2024-03-02 01:00+01:00", "outside": True}, first_day),
    ]:
        assert_counts(mk.Chain.fit(events, **options), sessions(events[kept]))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user,time,page\n", {}, "no rows"),
        ("user,time,page\n,1,a", {}, "1 row with no id"),
        ("user,page,event\n1,a,b", {}, '"page", "event"; choose with --state'),
        ("user,time,page\n1,1,cart", {"goal": "carts"}, 'did you mean "cart"'),
        ("user,page\n1,a", {"session_gap": "30m"}, "needs a time column"),
        ("user,time,page\n1,1,a", {"session_gap": "soon"}, "no length of time"),
        ("path,count\na > b,2\nb > a,-1", {}, 'line 3, column "count"'),
        ("1,0,1,2,0,1\n2,0,2,2,1,0", {}, "--id x0 or --id none"),
        ("user,page1,page2,page3\n", {}, "no rows"),
        ("from,a,b,c\na,1,2,0\nb,3,four,0\nc,1,0,1", {}, '"four" is not a number'),
        ("from,to,count\na,b,1", {"order": 2}, "whole sequences"),
        ("user,time,page\n1,1,a", {"order": 99}, "from 1 to 16"),
    ],
)
def test_bad_input_says_what_is_wrong(tmp_path, text, options, message):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(mk.Error, match=message):
        mk.Chain.fit(tmp_path / "data.csv", **options)


def test_a_column_that_might_have_been_the_id_is_warned_of():
    events = some_events().rename(columns={"user": "cookie"})
    with pytest.warns(mk.ModelWarning, match="no id column"):
        mk.Chain.fit(events)
