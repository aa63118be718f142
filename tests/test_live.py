"""Streams give the rows of `filter`, whatever the way in which their lines arrive."""

import datetime
import io
import json
import pickle
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import markovkit as mk
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::markovkit.ModelWarning")

IDS, STEPS = ["a", "b,c", "=d"], 60


def interleaved(times, **columns):
    """Rows of all ids in order of time, with some rows and some cells missing."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sensor": IDS * STEPS, "time": np.repeat(times, len(IDS)), **columns})
    for name in columns:
        frame[name] = frame[name].mask((rng.random(len(frame)) < 0.05) & (frame.index > 5))
    return frame[(rng.random(len(frame)) > 0.1) | (frame.index < 6)].reset_index(drop=True)


def walk(seed, scale=1.0):
    return scale * np.random.default_rng(seed).normal(size=(STEPS, len(IDS))).cumsum(0).ravel()


def cases():
    rng = np.random.default_rng(1)
    uneven = rng.uniform(0.5, 1.5, STEPS).cumsum().round(3)
    seconds = pd.date_range("2024-05-01", periods=STEPS, freq="2s", tz="UTC")
    months = pd.date_range("2019-01-01", periods=STEPS, freq="MS")
    days = pd.date_range("2024-01-04", periods=STEPS)
    season = np.repeat(10 * np.sin(np.arange(STEPS) * np.pi / 6), len(IDS))
    moods = rng.choice(["calm", "NA", "wild"], STEPS * len(IDS))
    wild = walk(2) + 500 * (np.arange(STEPS * len(IDS)) == 70)
    sales = {"units": 100 + season + walk(3), "costs": 50 + walk(4)}
    sales["costs"][:3] = np.nan
    return {
        "hmm": (mk.HMM, interleaved(uneven, x=walk(0), mood=moods), {"states": 3}),
        "hmm with lags": (mk.HMM, interleaved(uneven, x=walk(0)), {"states": 2, "lags": 2}),
        "kalman": (mk.Kalman, interleaved(uneven, x=walk(1), y=wild), {"motion": "velocity"}),
        "gps": (mk.Kalman, interleaved(seconds, lat=walk(1, 1e-4), lon=179 + walk(2, 1e-4)), {}),
        "ets": (mk.ETS, interleaved(months, **sales), {}),
        "zeros": (mk.ETS, interleaved(days, units=50 + walk(5)), {"absent": "zero"}),
        "weeks": (mk.ETS, interleaved(days, units=50 + walk(5)), {"every": "1w", "absent": "gap"}),
    }


CASES = cases()


class Case:
    def __init__(self, name, folder):
        kind, frame, options = CASES[name]
        self.name, self.data, self.path = name, folder / "data.csv", folder / "model.json"
        frame.to_csv(self.data, index=False)
        self.model = kind.fit(self.data, id="sensor", columns="all", **options)
        self.model.save(self.path)
        self.frame, self.lines = frame, self.data.read_text().splitlines(keepends=True)
        self.model.filter(self.data).write(folder / "batch.csv")
        self.batch = read((folder / "batch.csv").read_text())

    def assert_is_batch(self, text):
        rows = read(text)
        # Periods are answered as they end, and not id by id.
        order = ["sensor", "time"] if self.name == "weeks" else []
        ours, batch = (it.sort_values(order, ignore_index=True) for it in (rows, self.batch))
        pd.testing.assert_frame_equal(ours, batch, rtol=1e-9, atol=1e-9)


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture(scope="module", params=list(CASES))
def case(request, tmp_path_factory):
    return Case(request.param, tmp_path_factory.mktemp("case"))


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    return Case("kalman", tmp_path_factory.mktemp("track"))


def live(command, case, *options, **settings):
    return command("filter", case.path, "-", "--live", *options, **settings)


def start(command, case, *options):
    words = command.words("filter", case.path, "-", "--live", *options)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(words, cwd=command.folder, text=True, bufsize=1, **pipes)


def converse(process, lines):
    """Sends each row only once the one before has its answer."""
    process.stdin.write(lines[0] + lines[1])
    answers = [process.stdout.readline(), process.stdout.readline()]
    for line in lines[2:]:
        process.stdin.write(line)
        answers.append(process.stdout.readline())
    return "".join(answers)


def without_header(text):
    return text.partition("\n")[2]


def test_csv_and_json_lines_give_the_batch_rows(case, command):
    case.assert_is_batch(live(command, case, input="".join(case.lines)).stdout)
    rows = pd.read_csv(case.data, dtype=str, keep_default_na=False).to_dict("records")
    objects = [json.dumps({name: cell for name, cell in row.items() if cell}) for row in rows]
    case.assert_is_batch(live(command, case, input="\n".join(objects)).stdout)


def test_stopping_and_resuming_gives_the_bytes_of_one_run(case, command):
    header, rows = case.lines[0], case.lines[1:]
    parts = [header + "".join(rows[:2]), header + "".join(rows[2:77]), "".join(rows[77:])]
    for part in parts:
        live(command, case, "--checkpoint", "state.json", "-o", "answers.csv", input=part)
    whole = live(command, case, "--checkpoint", "other.json", input="".join(case.lines)).stdout
    assert (command.folder / "answers.csv").read_text() == whole
    assert len(read(whole)) > 20


def test_update_gives_the_batch_rows_across_a_pickle(case):
    stream, rows = case.model.stream(), []
    for number, row in enumerate(case.frame.to_dict("records")):
        if number == 50:
            stream = pickle.loads(pickle.dumps(stream))
        sensor, time = row.pop("sensor"), row.pop("time")
        if belief := stream.update(list(row.values()), time=time, id=sensor):
            rows.append({"sensor": sensor} | dict(belief))
    rows += stream.pending().to_pandas().drop(columns="time").to_dict("records")
    ours = pd.DataFrame(rows).sort_values("sensor", kind="stable", ignore_index=True)
    batch = case.model.filter(case.data).to_pandas().drop(columns="time")
    batch = batch.sort_values("sensor", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(ours, batch, rtol=1e-9, atol=1e-9)


def test_predict_goes_on_as_from_the_same_history(case):
    history = case.frame.groupby("sensor").filter(lambda rows: rows.name == "a")
    stream = case.model.stream()
    for row in history.to_dict("records"):
        stream.update(row)
    # Uneven times leave the length of a step open.
    options = {"steps": 3, "level": 80} | ({"every": 2} if case.name == "kalman" else {})
    ours = stream.predict(id="a", **options).to_pandas()
    batch = case.model.predict(history, **options).to_pandas()
    times = [pd.to_datetime(it.pop("time"), utc=True) for it in (ours, batch) if "time" in it]
    pd.testing.assert_frame_equal(ours, batch, rtol=1e-7)
    assert not times or (times[0] == times[1]).all()


def test_each_line_is_answered_before_the_next_is_sent(track, command):
    with start(command, track) as process:
        answers = converse(process, track.lines)
        process.stdin.close()
    assert process.returncode == 0
    assert answers == live(command, track, input="".join(track.lines)).stdout


def test_a_bare_symbol_is_answered_at_once(command, examples):
    words = command.words("filter", examples / "mood.json", "-", "--live")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as it:
        it.stdin.write(b"party\n")
        assert it.stdout.readline() == b"state,p_happy,p_upset\n"
        happy = float(it.stdout.readline().split(b",")[1])
    assert happy == pytest.approx(0.8 * 0.4 / (0.8 * 0.4 + 0.2 * 0.1))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_checkpoint(track, command, stop):
    with start(command, track, "--checkpoint", "state.json") as process:
        first = converse(process, track.lines[:40])
        process.send_signal(stop)
        assert process.wait() == 128 + stop
    rest = live(command, track, "--checkpoint", "state.json", input="".join(track.lines[40:]))
    assert "Resuming after 39 rows" in rest.stderr
    track.assert_is_batch(first + without_header(rest.stdout))


def test_after_a_kill_the_checkpoint_says_where_to_go_on(track, command):
    with start(command, track, "--checkpoint", "state.json") as process:
        first = converse(process, track.lines[:40]).splitlines(keepends=True)
        process.kill()
    done = json.loads((command.folder / "state.json").read_text())["rows"]
    lines = track.lines[:1] + track.lines[1 + done :]
    rest = live(command, track, "--checkpoint", "state.json", input="".join(lines)).stdout
    track.assert_is_batch("".join(first[: 1 + done]) + without_header(rest))


BAD_LINES = {
    b"a,99,soon,1": '"soon" is not a number',
    b"a,never,1,1": '"never" is not a number',
    b"a,99,inf,1": "is infinite",
    b"a,99,1": "has 3 fields",
    b"a,99,1,1,1": "has 5 fields",
    b'"a,99,1,1': "a quote opens here",
    b'a",99,1,"1': "a quote opens here",
    b",99,1,1": "has no id",
    b"a,,1,1": "has no time",
    b"a,99,\xff,1": "not UTF-8",
    b"a,0.001,1,1": "is late",
}


@pytest.mark.parametrize("first", [1, 20])
def test_bad_lines_are_reported_and_change_nothing(track, command, first):
    bad = [line for line in BAD_LINES if first > 1 or "late" not in BAD_LINES[line]]
    lines = [line.encode() for line in track.lines]
    lines[first:first] = [line + b"\n" for line in bad]
    (command.folder / "bad.csv").write_bytes(b"".join(lines))
    done = command("filter", track.path, "bad.csv", "--live", status=1)
    track.assert_is_batch(done.stdout)
    *errors, count = done.stderr.splitlines()
    for number, (error, line) in enumerate(zip(errors, bad, strict=True), first + 1):
        assert error.startswith(f"error: bad.csv, line {number}")
        assert BAD_LINES[line] in error
    assert f"Left out {len(bad)} of {len(lines) - 1} rows" in count


def test_a_broken_json_line_is_passed_over(track, command):
    rows = ['"x": 1}', '{"time": 1, "x": 1}', '{"time": 2, "x"', '{"time": 3, "x": 2, "y": 5}']
    done = live(command, track, input="\n".join(rows), status=1)
    assert list(read(done.stdout)["time"]) == [1, 3]
    assert [f"line {line}:" in done.stderr for line in (1, 2, 3)] == [True, False, True]


@pytest.mark.parametrize("text", ["time,x,y\r1,2,3\r", '[{"time": 1, "x": 2, "y": 3}]'])
def test_a_file_that_is_no_stream_is_refused(track, command, text):
    assert "a line feed after each row" in live(command, track, input=text, status=1).stderr


def test_an_id_that_may_number_the_rows_must_be_named(command, examples):
    words = ["filter", examples / "mood.json", "-", "--live"]
    rows = "id,activity\n1,party\n2,party\n"
    assert "--id id or --id none" in command(*words, input=rows, status=2).stderr
    assert command.table(*words, "--id", "id", input=rows)["p_happy"].nunique() == 1
    assert command.table(*words, "--id", "none", input=rows)["p_happy"].nunique() == 2


def test_a_checkpoint_serves_only_its_own_model(track, command, examples):
    live(command, track, "--checkpoint", "state.json", input="".join(track.lines[:9]))
    saved = (command.folder / "state.json").read_text()
    words = ["-", "--live", "--checkpoint", "state.json"]
    refusal = command("filter", examples / "mood.json", *words, input="party\n", status=1)
    assert "checkpoint of another model" in refusal.stderr
    refusal = command("filter", track.path, *words, "--outliers", "off", input="", status=2)
    assert "other options" in refusal.stderr
    assert (command.folder / "state.json").read_text() == saved
    assert "also an input" in live(command, track, "--checkpoint", track.path, status=2).stderr


def test_a_damaged_state_is_refused_or_sound(case):
    stream, rows = case.model.stream(), case.frame.to_dict("records")
    for row in rows[:40]:
        stream.update(row)
    resume, (model, state) = stream.__reduce__()
    rng, refused = np.random.default_rng(0), 0
    commas = [at for at, mark in enumerate(state) if mark == ","]
    for _ in range(100):
        at = rng.integers(len(commas) - 1)
        try:
            damaged = resume(model, state[: commas[at]] + state[commas[at + 1] :])
            damaged.update(rows[-1])
            damaged.predict(2)
        except mk.Error:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("lag", [1, 4])
def test_a_lag_gives_what_smooth_gives_that_many_rows_later(command, examples, lag):
    model = mk.load(examples / "mood.json")
    days = list(pd.read_csv(examples / "diary.csv")["activity"])
    smoothed = [model.smooth(days[: day + lag + 1]).probabilities[day] for day in range(len(days))]
    stream = model.stream(lag=lag)
    beliefs = [stream.update(activity) for activity in days]
    assert beliefs[:lag] == [None] * lag
    np.testing.assert_allclose([it.probabilities for it in beliefs[lag:]], smoothed[:-lag])
    np.testing.assert_allclose(stream.pending()["p_happy"], np.array(smoothed)[-lag:, 0])
    table = command.table(
        "filter", examples / "mood.json", examples / "diary.csv", "--live", "--lag", lag
    )
    np.testing.assert_allclose(table[["p_happy", "p_upset"]], smoothed)
    assert list(table["day"]) == list(range(1, len(days) + 1))


def test_a_belief_has_the_means_and_covariances_of_filter():
    model = mk.Kalman(
        transition=[[1, 1], [0, 1]],
        observation=[[1, 0]],
        process_noise=0.1,
        observation_noise=2,
        start_covariance=1,
    )
    values = np.array([[1.0], [np.nan], [3.5], [4.0]])
    stream, batch = model.stream(covariances=True), model.filter(values, covariances=True)
    beliefs = [stream.update(row) for row in values]
    np.testing.assert_allclose([belief.means for belief in beliefs], batch.means)
    np.testing.assert_allclose([belief.covariances for belief in beliefs], batch.covariances)


def test_a_refused_update_changes_nothing(track):
    stream, untouched = track.model.stream(), track.model.stream()
    for one in stream, untouched:
        one.update([1, 2], time=5)
    refusals = [
        ([1, 2], 4, "late"),
        ([1], 6, "2 cell"),
        (["a", 2], 6, "not a number"),
        ({"u": 1}, 6, "none of the columns"),
        ([np.inf, 2], 6, "infinite"),
        ([1, 2], None, "every row or for none"),
        ([1, 2], datetime.date(2024, 1, 1), "not a number"),
    ]
    for observation, time, message in refusals:
        with pytest.raises(mk.Error, match=message):
            stream.update(observation, time=time)
    assert dict(stream.update((2, None), time=6)) == dict(untouched.update({"x": 2}, time=6))


def test_threads_share_a_stream(track):
    def follow(stream, sensor):
        return [stream.update([step, 0], time=step, id=sensor)["x"] for step in range(300)]

    shared = track.model.stream()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda sensor: follow(shared, sensor), range(4)))
    assert results == [follow(track.model.stream(), 0)] * 4


def test_kinds_and_options_that_have_no_stream_say_so(command, examples, track):
    with pytest.raises(mk.UsageError, match="predict"):
        mk.Chain.fit(["a", "b", "a"]).stream()
    assert "--lag means nothing" in live(command, track, "--lag", 2, status=2).stderr
    with pytest.warns(mk.ModelWarning, match="does not know"):
        mk.load(examples / "mood.json").stream().update("skydiving")
