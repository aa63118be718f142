"""Reports, as a browser shows them."""

import json
import shutil

import markovkit as mk
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.filterwarnings("ignore::markovkit.ModelWarning")

HOSTILE = ["</script><img src=x onerror=alert(1)>", "<a href=x>", "%{x} &amp; $5 or $6"]
FITS = {
    "chain": ["clicks.csv", "--session-gap", "30m", "--goal", "purchase"],
    "hmm": ["kitchen.csv", "--columns", "wait,rating", "--states", "2-3"],
    "kalman": ["ride.gpx"],
    "trajectory": ["accelerating.csv"],
    "ets": ["stores.csv", "--id", "store", "--backtest", "3"],
}
TRACK = ["The track", "Measurements and estimate", "Speed", "Residuals"]
CHARTS = {
    "chain": [
        "State diagram",
        "Transitions",
        "The first steps",
        "Entries",
        "Exits",
        "Attribution",
        "The transitions that matter most",
    ],
    "hmm": [
        "The states over time",
        "State diagram",
        "Each state's wait",
        "Each state's rating",
        "How many states",
    ],
    "kalman": TRACK,
    "trajectory": TRACK,
    "ets": ["Forecast", "Components", "Backtest"],
}


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. Any message, error, dialog or request for something else fails the test."""
    page, incidents, visited = browser.new_page(viewport={"width": 1200, "height": 900}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda incident: incidents.append(str(incident)))
    page.on("request", lambda request: request.url in visited or incidents.append(request.url))

    def visit(path):
        visited.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert incidents == []


def drawn(page):
    """The titles of the charts in which something has been drawn."""
    marks = ".js-line, .point, .hm image, .sankey-node"
    return page.locator(f"figure:has({marks}) h3").all_inner_texts()


def traces(page, title):
    """The data that the chart called `title` was drawn from."""
    chart = page.locator("figure", has=page.get_by_text(title, exact=True)).locator(".chart")
    return chart.evaluate("chart => chart.data")


def hover(page, mark):
    """The tooltip of a mark."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    tooltip = page.locator(".hovertext").first
    tooltip.wait_for(state="attached")
    return tooltip.text_content()


@pytest.mark.parametrize("kind", FITS)
def test_each_kind_draws_its_charts_offline_and_fits_a_phone(kind, command, examples, visit):
    data, *options = FITS[kind]
    command("fit", kind, examples / data, *options, "-o", "model.json", "--report", "fit.html")
    page = visit(command.folder / "fit.html")
    assert drawn(page) == CHARTS[kind]
    parts = page.locator("header, .gallery, h2").evaluate_all(
        "parts => parts.map(part => part.matches('h2') ? part.textContent : part.tagName)"
    )
    assert list(dict.fromkeys(parts)) == ["HEADER", "SECTION", "Tables", "How the data was read"]

    command("report", "model.json", examples / data, "-o", "verb.html")
    mk.load(command.folder / "model.json").report(command.folder / "python.html", examples / data)
    pages = {(command.folder / f"{name}.html").read_bytes() for name in ("fit", "verb", "python")}
    assert len(pages) == 1

    command("report", "model.json", "-o", "alone.html")
    assert drawn(visit(command.folder / "alone.html"))
    page.set_viewport_size({"width": 375, "height": 700})
    assert visit(command.folder / "fit.html").evaluate("document.body.scrollWidth") <= 375


def test_findings_agree_with_the_tables(examples, tmp_path, visit):
    shop = mk.Chain.fit(examples / "clicks.csv", session_gap="30m", goal="purchase")
    shop.report(tmp_path / "shop.html")
    findings = visit(tmp_path / "shop.html").inner_text("header")
    states = shop.table("states").to_pandas().set_index("state")
    assert f"start at “{states.entry.idxmax()}” ({states.entry.max():.0%})" in findings

    sales = mk.ETS.fit(examples / "sales.csv")
    sales.report(tmp_path / "sales.html", examples / "sales.csv")
    page = visit(tmp_path / "sales.html")
    ahead = sales.predict(steps=24)["forecast"]
    assert f"is {ahead[0]:.0f} for 2025-01-01" in page.inner_text("header")
    lines = {trace["name"]: trace["y"] for trace in traces(page, "Forecast")}
    assert np.allclose(lines["forecast"], ahead)
    assert np.allclose(lines["history"], pd.read_csv(examples / "sales.csv")["units"])


def test_charts_zoom_and_series_can_be_picked(examples, tmp_path, visit):
    stores = mk.ETS.fit(examples / "stores.csv", id="store")
    stores.report(tmp_path / "stores.html", examples / "stores.csv")
    page = visit(tmp_path / "stores.html")
    page.select_option("select", "market")
    market = stores.predict().to_pandas().query("store == 'market'")
    assert traces(page, "Forecast")[-1]["y"][0] == pytest.approx(market.forecast.item())

    chart = page.locator(".chart").first
    chart.scroll_into_view_if_needed()
    box, shown = chart.bounding_box(), "chart => chart.layout.xaxis.range"
    before = chart.evaluate(shown)
    page.mouse.move(box["x"] + 300, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 250, steps=3)
    page.mouse.up()
    low, high = chart.evaluate(shown)
    assert before[0] < low < high < before[1]


def assert_no_markup(page):
    assert page.locator("img, a[href], svg a").count() == 0


def test_state_names_stay_text(tmp_path, visit):
    rng = np.random.default_rng(0)
    walks = [[*rng.choice(HOSTILE, 3), rng.choice(["buy", HOSTILE[0]])] for _ in range(60)]
    chain = mk.Chain.fit(walks, goal="buy")
    chain.report(tmp_path / "chain.html")
    page = visit(tmp_path / "chain.html")
    assert set(HOSTILE) <= set(page.locator("td").all_text_contents())
    for place in (".annotation-text", ".ytick text", ".node-label"):
        assert HOSTILE[1] in page.locator(place).all_text_contents()
    entries = page.locator("figure", has_text="Entries").locator(".point")
    tooltips = []
    for bar in entries.all():
        page.mouse.move(0, 0)
        page.locator(".hovertext").wait_for(state="detached")
        tooltips.append(hover(page, bar).partition("share")[0])
    assert sorted(tooltips) == sorted(HOSTILE)
    assert_no_markup(page)

    chain.compare(mk.Chain.fit(walks[:20], goal="buy"), report=tmp_path / "changes.html")
    page = visit(tmp_path / "changes.html")
    assert drawn(page) == ["What changed"]
    assert set(HOSTILE) <= set(page.locator("td").all_text_contents())
    assert_no_markup(page)


@pytest.mark.parametrize("kind", [mk.HMM, mk.Kalman, mk.Trajectory, mk.ETS])
def test_ids_and_column_names_stay_text(kind, tmp_path, visit):
    values = np.random.default_rng(0).normal(size=90) + np.tile(np.arange(30) // 15 * 9, 3)
    data = {"id": np.repeat(HOSTILE, 30), HOSTILE[1]: values}
    options = {}
    if kind is mk.HMM:
        data["regime"], options = np.where(values > 4, *HOSTILE[:2]), {"state": "regime"}
    model = kind.fit(data, id="id", columns=HOSTILE[1], **options)
    model.report(tmp_path / "page.html", data)
    page = visit(tmp_path / "page.html")
    assert sorted(page.locator("option").all_text_contents()) == sorted(HOSTILE)
    assert HOSTILE[1] in page.locator(".ytitle").all_text_contents()
    if kind is mk.HMM:
        assert HOSTILE[1] in page.locator(".legendtext").all_text_contents()
        assert hover(page, page.locator(".point").first).startswith(tuple(HOSTILE))
    assert_no_markup(page)


def test_compare_names_what_changed(command, examples, visit):
    for device in ("desktop", "phone"):
        data, *options = FITS["chain"]
        segment = ["--segment", f"device={device}", "-o", f"{device}.json"]
        command("fit", "chain", examples / data, *options, *segment)
    command("compare", "desktop.json", "phone.json", "--report", "changes.html")
    page = visit(command.folder / "changes.html")
    assert "checkout → purchase fell from 88.4% to 34.0%" in page.inner_text("header")
    assert [trace["name"] for trace in traces(page, "What changed")] == ["desktop", "phone"]


def test_large_inputs_are_thinned_and_keep_their_extremes(tmp_path, visit):
    rng = np.random.default_rng(0)
    values = rng.normal(size=200_000) + np.repeat([0, 5], 100_000)
    values[123_457] = 11.5
    mk.HMM.fit(values[::50], states=2).report(tmp_path / "hmm.html", values)
    page = visit(tmp_path / "hmm.html")
    assert "The 200,000 rows are thinned" in page.inner_text("figure")
    thread = traces(page, "The states over time")[0]
    assert len(thread["y"]) < 3000
    assert thread["x"][np.argmax(thread["y"])] == 123_457

    mk.Chain.fit(rng.integers(5000, size=50_000)).report(tmp_path / "chain.html")
    assert "The leading 20 of 5,000 states" in visit(tmp_path / "chain.html").inner_text("body")

    series = rng.normal(size=(300, 12, 1)) + np.arange(300)[:, None, None] * 10
    mk.ETS.fit(series).report(tmp_path / "ets.html", series)
    page = visit(tmp_path / "ets.html")
    assert "The 200 with the largest forecasts of 300" in page.inner_text(".picker")
    assert page.locator("option").first.text_content() == "299"


def test_models_built_by_hand_have_reports(examples, tmp_path, visit):
    models = [
        mk.Chain(transitions=[[0.9, 0.1], [0.5, 0.5]], states=["dry", "wet"]),
        mk.load(examples / "mood.json"),
    ]
    for model in models:
        model.report(tmp_path / "page.html")
        assert "State diagram" in drawn(visit(tmp_path / "page.html"))
    cart = mk.Kalman(
        transition=[[1, 1], [0, 1]], observation=[1, 0], process_noise=0.1, observation_noise=1
    )
    cart.report(tmp_path / "page.html", np.arange(20.0) ** 1.5)
    assert drawn(visit(tmp_path / "page.html")) == ["Measurements and estimate", "Residuals"]


def test_a_notebook_shows_models_tables_and_plots(examples, tmp_path, visit):
    chain = mk.Chain.fit([HOSTILE, HOSTILE[::-1]])
    light = chain._repr_html_() + chain.simulate(1000, sequences=50)._repr_html_()
    assert len(light) < 20_000
    assert "<script" not in light
    ride = examples / "ride.gpx"
    cell = tmp_path / "cell.html"
    plot = mk.Kalman.fit(ride).plot(ride)._repr_html_()
    cell.write_text(f"<meta charset=utf-8>{light}{plot}", encoding="utf-8")
    page = visit(cell)
    assert set(HOSTILE) <= set(page.locator("td").all_text_contents())
    assert "The first 20 of" in page.inner_text("body")
    assert_no_markup(page)
    assert drawn(page.frames[1]) == ["The track"]


def test_a_report_replaces_no_input_or_model(command, examples):
    shutil.copy(examples / "sales.csv", command.folder)
    command("fit", "ets", "sales.csv", "-o", "sales.json")
    refusals = [
        command("fit", "ets", "sales.csv", "--report", "./sales.csv", status=2),
        command("fit", "ets", "sales.csv", "-o", "new", "--report", "./new", status=2),
        command("report", "sales.json", "-o", "sales.json", status=2),
    ]
    assert all("file" in refusal.stderr for refusal in refusals)
    assert json.loads((command.folder / "sales.json").read_text())["kind"] == "ets"
    assert (command.folder / "sales.csv").read_bytes() == (examples / "sales.csv").read_bytes()
