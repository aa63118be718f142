"""How long reports on large inputs take to write, and to open in Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

import markovkit as mk
import numpy as np
from playwright.sync_api import sync_playwright

ROWS = 1_000_000


def workloads():
    """Each one's name, and a function that gives a model and its data."""
    rng = np.random.default_rng(0)

    def chain():
        visits = rng.zipf(1.2, size=(ROWS // 5, 10)) % 5000
        return mk.Chain.fit(visits, goal="7"), None

    def hmm():
        values = rng.normal(size=ROWS) + 3 * np.repeat(rng.integers(3, size=ROWS // 500), 500)
        return mk.HMM.fit(values[:50_000], states=3), values

    def kalman():
        x, y = rng.normal(size=(2, ROWS)).cumsum(1).cumsum(1) + rng.normal(0, 5, size=(2, ROWS))
        return mk.Kalman.fit({"x": x[:10_000], "y": y[:10_000]}), {"x": x, "y": y}

    def ets():
        season = 10 * np.sin(np.arange(100) * np.pi / 6)[:, None]
        series = 100 + season + rng.normal(size=(10_000, 100, 1)).cumsum(1)
        return mk.ETS.fit(series, season=12), series

    yield "chain, 5,000 states, with a goal", chain
    yield "hmm, a million rows", hmm
    yield "kalman, a million rows", kalman
    yield "ets, 10,000 series of 100 rows", ets


def run(bench):
    print("\n| Report | Writing | Size | Opening |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder) / "report.html"
        for name, make in workloads():
            if not bench.wants(name):
                continue
            model, data = make()
            started = time.perf_counter()
            model.report(path, data)
            writing = time.perf_counter() - started
            opening = np.median([opening_time(browser, path) for _ in range(3)])
            size = path.stat().st_size / 1e6
            print(f"| {name} | {writing:.2f} s | {size:.1f} MB | {opening:.2f} s |", flush=True)


def opening_time(browser, path):
    """Seconds until all charts are drawn and painted, in a tab with nothing cached."""
    page = browser.new_page()
    page.goto(path.as_uri())
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    milliseconds = page.evaluate(painted + ".then(() => performance.now())")
    page.close()
    return milliseconds / 1e3
