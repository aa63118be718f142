"""What holds for all five kinds alike."""

import json
import os
import pickle
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import markovkit as mk
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
JOBS = {
    "chain": (mk.Chain, "clicks.csv", {"goal": "purchase", "session_gap": "30m"}),
    "hmm": (mk.HMM, "kitchen.csv", {"columns": "all", "states": 3}),
    "kalman": (mk.Kalman, "accelerating.csv", {}),
    "trajectory": (mk.Trajectory, "accelerating.csv", {"powers": [0, 2]}),
    "ets": (mk.ETS, "stores.csv", {}),
}


def arguments(kind):
    _, name, options = JOBS[kind]
    texts = {option: ",".join(map(str, np.atleast_1d(value))) for option, value in options.items()}
    flags = [f"--{option.replace('_', '-')}={text}" for option, text in texts.items()]
    return ["fit", kind, ROOT / "examples" / name, *flags]


def fit(kind):
    model, name, options = JOBS[kind]
    return model.fit(ROOT / "examples" / name, **options)


def answers(model):
    data = ROOT / "examples" / JOBS[model.kind][1]
    tables = [model.predict(steps=3), model.score(data), model.simulate(5, seed=1)]
    return [table.to_pandas() for table in tables]


def assert_same(first, second):
    for one, other in zip(answers(first), answers(second), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
    assert first.summary() == second.summary()


@pytest.fixture(scope="module", params=JOBS)
def model(request):
    return fit(request.param)


def test_the_command_gives_the_same_bytes_on_any_number_of_threads(model, command):
    for threads in ["1", "5"]:
        environment = os.environ | {"RAYON_NUM_THREADS": threads}
        assert command(*arguments(model.kind), "-o", "-", env=environment).stdout == model.to_json()


@pytest.mark.parametrize("name", ["model.json", "model.json.gz", "model.parquet"])
def test_a_saved_model_gives_the_same_answers(model, tmp_path, name):
    model.save(tmp_path / name)
    loaded = mk.load(tmp_path / name)
    assert type(loaded) is type(model)
    assert_same(loaded, model)


def test_a_model_pickles_and_serves_several_threads(model):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_same, [pickle.loads(pickle.dumps(model))] * 4, [model] * 4))


def test_a_fresh_process_unpickles_a_model(model):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).to_json(), end='')"
    text = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(model))
    assert text.decode() == model.to_json()


def test_a_model_follows_the_published_schema(model, command):
    schema = json.loads((ROOT / "docs" / "model.schema.json").read_text())
    assert json.loads(command("schema").stdout) == schema
    jsonschema.validate(json.loads(model.to_json()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(model.to_json()) | {"surprise": 1}, schema)


@pytest.mark.parametrize(
    "file", [*(f"{kind}.json" for kind in JOBS), "chain.parquet", "ets.parquet"]
)
def test_a_model_saved_in_format_1_gives_the_answers_that_it_gave_then(file):
    """These files are never made anew: every later release must open them as they are."""
    folder = ROOT / "tests" / "saved" / "format-1"
    model = mk.load(folder / file)
    for name, table in zip(["predict", "score"], answers(model), strict=False):
        expected = pd.read_csv(folder / f"{model.kind}.{name}.csv").select_dtypes("float")
        assert not expected.empty
        np.testing.assert_allclose(table[expected.columns], expected, rtol=1e-9, atol=1e-12)


def test_every_named_table_and_the_summary_can_be_shown(model, command, tmp_path):
    model.save(tmp_path / "model.json")
    assert command("show", "model.json").stdout == model.summary()
    assert max(map(len, model.summary().splitlines())) <= 100
    for name in set(model.tables) - {"what_if"}:
        assert model.table(name).to_polars().columns == model.table(name).columns
    assert (
        "did you mean"
        in command(
            "show",
            "model.json",
            "--table",
            "parameter" if model.kind != "chain" else "state",
            status=2,
        ).stderr
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"markovkit": 2, "kind": "hmm"}', "format 2"),
        ('{"markovkit": 1, "kind": "hnm"}', 'did you mean "hmm"'),
        ('{"markovkit": 1, "kind": "hmm",\n"stats": []}', 'line 2.*did you mean "sta'),
        ('{"markovkit": 1, "kind": "hmm"', "EOF"),
        ("t,x\n1,2\n", "not a model file"),
    ],
)
def test_a_bad_model_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(mk.ModelError, match=f"model.json.*{message}"):
        mk.load(tmp_path / "model.json")


def cap_resources():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["show", "billion.json"], 1),
        (["show", "deep.json"], 1),
        (["fit", "hmm", "data.csv", "--states", 100_000], 2),
        (["fit", "hmm", "data.csv", "--states", "2-99999999999"], 2),
        (["fit", "chain", "data.csv", "--order", 100_000], 2),
        (["fit", "ets", "data.csv", "--season", 10**12], 2),
        (["fit", "chain", "/dev/zero"], 1),
        (["simulate", ROOT / "examples" / "mood.json", "--steps", 10**12], 2),
        (["predict", ROOT / "examples" / "mood.json", "--steps", 10**12], 2),
    ],
    ids=lambda value: (
        " ".join(Path(str(word)).name for word in value) if isinstance(value, list) else ""
    ),
)
def test_what_is_past_a_limit_is_refused_at_once(command, tmp_path, words, status):
    (tmp_path / "data.csv").write_text("y\n" + "1\n2\n4\n" * 20)
    (tmp_path / "billion.json").write_text('{"markovkit": 1, "kind": "hmm", "states": 1000000000}')
    (tmp_path / "deep.json").write_text('{"markovkit": 1, "kind": ' + "[" * 1_000_000)
    assert "error" in command(*words, status=status, preexec_fn=cap_resources).stderr


def test_work_goes_on_after_a_fork():
    script = """
import os, numpy as np, markovkit as mk
data = np.random.default_rng(0).normal(size=(200, 500, 1))
before = mk.HMM.fit(data, states=2, restarts=1, max_iterations=3).to_json()
if os.fork() == 0:
    os._exit(mk.HMM.fit(data, states=2, restarts=1, max_iterations=3).to_json() != before)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True, timeout=120)


def test_the_habits_of_other_libraries_get_a_hint():
    model = fit("ets")
    for call, hint in [
        (lambda: model.predict(12), r"steps=12"),
        (lambda: model.predict(horizon=12), "called steps"),
        (lambda: mk.HMM.fit([1.0, 2.0], n_components=2), "called states"),
        (lambda: model.predict()[0], "to_pandas"),
    ]:
        with pytest.raises((mk.UsageError, TypeError), match=hint):
            call()
