"""Real Spark, with executors in processes of their own, gives what one machine gives."""

import markovkit as mk
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark import TaskContext

pytestmark = pytest.mark.filterwarnings("ignore::markovkit.ModelWarning")


def distribute(spark, frame):
    return spark.createDataFrame(pa.Table.from_pandas(frame, preserve_index=False))


def assert_same(distributed, local, order):
    ours, theirs = distributed.toArrow().to_pandas(), pa.table(local).to_pandas()
    assert list(ours) == list(theirs)
    ours, theirs = (it.sort_values(order, ignore_index=True) for it in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9, check_dtype=False)


@pytest.fixture(scope="module")
def clicks(examples):
    """With equal times, which the order of the rows must settle, and null ids."""
    frame = pd.read_csv(examples / "clicks.csv").sample(frac=1, random_state=0)
    frame["time"] = pd.to_datetime(frame["time"]).dt.floor("5min")
    return frame.assign(user=frame["user"].mask(np.arange(len(frame)) % 50 == 0))


@pytest.fixture(scope="module")
def readings():
    """Two ids, which leave some of four partitions with no rows, or with null ids alone."""
    rng = np.random.default_rng(0)
    regime = np.repeat(rng.integers(0, 2, 30), 10)
    frame = pd.DataFrame({"sensor_id": np.tile([7, 8], 150), "t": np.arange(300) * 0.5})
    frame["x"] = 4 * regime + rng.normal(size=300)
    frame["sensor_id"] = frame["sensor_id"].astype("Int64").mask(frame.index % 30 == 0)
    return frame.sample(frac=1, random_state=1)


@pytest.mark.parametrize("options", [{"goal": "purchase"}, {"order": 2, "max_states": 5}])
def test_a_chain_has_the_counts_of_one_machine(spark, clicks, options):
    ours = mk.Chain.fit(distribute(spark, clicks), session_gap="30m", **options)
    local = mk.Chain.fit(clicks, session_gap="30m", **options)
    for name in "transitions", "states":
        pd.testing.assert_frame_equal(ours.table(name).to_pandas(), local.table(name).to_pandas())
    assert f"{clicks['user'].isna().sum()} rows with no id" in " ".join(str(ours).split())


def test_executors_add_up_the_counts_of_many_partitions(spark, clicks, monkeypatch):
    monkeypatch.setattr("markovkit.spark._parts._FAN_IN", 2)
    ours = mk.Chain.fit(distribute(spark, clicks)).table("transitions").to_pandas()
    pd.testing.assert_frame_equal(ours, mk.Chain.fit(clicks).table("transitions").to_pandas())


def test_a_retried_task_changes_nothing(spark, clicks, tmp_path, monkeypatch):
    from markovkit.spark import _parts

    def failing_once(frame, work, schema, on_parts=_parts.on_parts):
        def flaky(table):
            result, task = work(table), TaskContext.get()
            if task.partitionId() == 1 and task.attemptNumber() == 0:
                (tmp_path / "failed").touch()
                raise OSError("the machine went away")
            return result

        return on_parts(frame, flaky, schema)

    monkeypatch.setattr(_parts, "on_parts", failing_once)
    ours = mk.Chain.fit(distribute(spark, clicks)).table("transitions").to_pandas()
    assert (tmp_path / "failed").exists()
    pd.testing.assert_frame_equal(ours, mk.Chain.fit(clicks).table("transitions").to_pandas())


def test_an_hmm_has_the_parameters_of_one_machine(spark, readings):
    emissions = mk.Gaussian(means=[1, 2], variances=[3, 3])
    start = mk.HMM(start=[0.5, 0.5], transitions=[[0.6, 0.4], [0.3, 0.7]], emissions=emissions)
    ours = mk.HMM.fit(distribute(spark, readings), init=start, max_iterations=3)
    local = mk.HMM.fit(readings, init=start, max_iterations=3)
    np.testing.assert_allclose(ours.transitions, local.transitions, rtol=1e-9)
    np.testing.assert_allclose(ours.start, local.start, rtol=1e-9)
    estimates = [model.table("parameters")["estimate"] for model in (ours, local)]
    np.testing.assert_allclose(*estimates, rtol=1e-9)
    assert ours.log_likelihood == pytest.approx(local.log_likelihood, rel=1e-9)


@pytest.mark.parametrize(
    ("kind", "verb"),
    [(mk.HMM, "smooth"), (mk.HMM, "decode"), (mk.HMM, "score"), (mk.Kalman, "filter")],
)
def test_verbs_give_the_rows_of_one_machine(spark, readings, kind, verb):
    ask = getattr(kind.fit(readings), verb)
    order = ["sensor_id"] if verb == "score" else ["sensor_id", "t"]
    assert_same(ask(distribute(spark, readings)), ask(readings), order)


def test_forecasts_are_those_of_one_machine_though_a_part_ends_early(spark):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-03", periods=100)
    lengths = {"open": 100, "shut": 60, "shut too": 45, "shut early": 30, "unrecorded": 9}
    frame = pd.concat(
        pd.DataFrame({"store": store, "day": days[:length], "units": rng.normal(9, 1, length)})
        for store, length in lengths.items()
    )
    frame.loc[frame["store"] == "unrecorded", "units"] = 1e200
    options = {"every": "week", "absent": "zero"}
    ours = mk.spark.forecast(distribute(spark, frame), steps=3, level=80, **options).cache()
    local = mk.ETS.fit(frame, **options).predict(steps=3, level=80)
    assert_same(ours.where("forecast is not null"), local, ["store", "step"])
    assert [row.store for row in ours.where("forecast is null").collect()] == ["unrecorded"]


def test_errors_reach_the_driver_as_they_are(spark, readings):
    frame = distribute(spark, readings)
    with pytest.raises(mk.DataError, match='did you mean "sensor_id"'):
        mk.HMM.fit(frame, id="sensorr")
    with pytest.raises(mk.DataError, match="no rows"):
        mk.Chain.fit(frame.limit(0))
    with pytest.raises(mk.UsageError, match=r"spark\.forecast"):
        mk.ETS.fit(frame)
    with pytest.raises(mk.UsageError, match="would collect"):
        mk.HMM.fit(readings).plot(frame)
