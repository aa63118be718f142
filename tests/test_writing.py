"""Outputs appear whole or not at all, and labels stay text."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
import time

import markovkit as mk
import numpy as np
import pandas as pd
import pytest

HOSTILE = ["=cmd()", "+1+1", "-x", "@SUM(A1)", "'=quoted", "-5", " padded ", 'a,\n"b', "\x1b[2J"]


@pytest.fixture
def walk(tmp_path):
    """A model that can be asked for any amount of output."""
    mk.Chain(transitions=[[0.5, 0.5], [0.2, 0.8]], states=["a", "b"]).save(tmp_path / "walk.json")
    (tmp_path / "out.csv").write_text("earlier")
    return ["simulate", "walk.json", "-o", "out.csv", "--steps"]


def test_labels_survive_every_format_and_are_no_formulas_in_csv(tmp_path):
    table = mk.Chain.fit([HOSTILE]).table("states")
    for name in ["states.csv", "states.tsv.gz", "states.jsonl", "states.parquet"]:
        table.write(tmp_path / name)
        again = mk.Chain.fit(tmp_path / name, state="state", id="none", layout="events")
        assert sorted(again.table("states")["state"]) == sorted(HOSTILE)

    with open(tmp_path / "states.csv", newline="") as file:
        cells = [row["state"] for row in csv.DictReader(file)]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-5"]
    records = map(json.loads, (tmp_path / "states.jsonl").read_text().splitlines())
    assert sorted(record["state"] for record in records) == sorted(HOSTILE)
    assert sorted(pd.read_parquet(tmp_path / "states.parquet")["state"]) == sorted(HOSTILE)


def test_control_characters_do_not_reach_the_terminal():
    model = mk.Chain.fit([HOSTILE])
    for text in [model.summary(), repr(model.table("states"))]:
        assert "\x1b" not in text
        assert "\\u{1b}[2J" in text


def test_floats_read_back_exactly(tmp_path):
    table = mk.Trajectory.fit(np.random.default_rng(0).normal(size=50)).predict(steps=20)
    table.write(tmp_path / "out.csv")
    again = pd.read_csv(tmp_path / "out.csv")
    assert list(again["forecast"]) == list(table["forecast"]) == list(table.to_polars()["forecast"])


def test_a_full_disk_leaves_the_earlier_file(command, walk, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    assert "out.csv" in command(*walk, 100_000, status=1, preexec_fn=limit_file_size).stderr
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["out.csv", "walk.json"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_while_writing_leaves_the_earlier_file(command, walk, tmp_path, stop):
    with subprocess.Popen(command.words(*walk, 30_000_000), cwd=tmp_path) as process:
        while len(os.listdir(tmp_path)) == 2 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert stop == signal.SIGKILL or len(os.listdir(tmp_path)) == 2


def test_ctrl_c_stops_a_fit_in_python():
    script = """
import signal, numpy as np, markovkit as mk
data = np.random.default_rng(0).normal(size=1_000_000)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
mk.HMM.fit(data, states=40, tolerance=0, max_iterations=100_000)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert b"KeyboardInterrupt" in done.stderr


def test_an_input_is_not_overwritten(command, tmp_path):
    (tmp_path / "data.csv").write_text("y\n1\n2\n4\n8\n")
    (tmp_path / "link.csv").symlink_to("data.csv")
    refusal = command("fit", "trajectory", "data.csv", "-o", "link.csv", status=2)
    assert "also an input" in refusal.stderr
    assert (tmp_path / "data.csv").read_text() == "y\n1\n2\n4\n8\n"


def test_a_replaced_file_keeps_its_permissions(command, walk, tmp_path):
    (tmp_path / "out.csv").chmod(0o600)
    command(*walk, 5)
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600
    assert len(pd.read_csv(tmp_path / "out.csv")) == 5


@pytest.mark.usefixtures("walk")
def test_a_closed_pipe_is_a_quiet_exit(command, tmp_path):
    words = command.words("simulate", "walk.json", "--steps", 1_000_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
