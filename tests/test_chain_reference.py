"""Published and independently computed values on public data."""

import markovkit as mk
import pytest


@pytest.fixture
def data(reference):
    return reference / "chain"


def test_rain_on_alofi(command, data):
    command("fit", "chain", data / "alofi_rain.csv", "-o", "rain.json")
    rows = [0.6605839, 0.2299270, 0.1094891, 0.4625850, 0.3061224, 0.2312925]
    rows += [0.1976285, 0.3122530, 0.4901186]
    printed = command.table("show", "rain.json", "--table", "transitions")["probability"]
    assert list(printed) == pytest.approx(rows, abs=1e-7)
    chain = mk.load(command.folder / "rain.json")
    assert list(chain.table("transitions")["probability"]) == list(printed)
    assert chain.states == ["0", "1-5", "6+"]
    stationary = chain.table("states")["stationary"]
    assert stationary == pytest.approx([0.5008871, 0.2693656, 0.2297473], abs=1e-7)


def test_holsons_panel(data):
    assert mk.Chain.fit(data / "holson.csv").table("transitions")["count"].sum() == 10_000


def test_credit_ratings(data):
    counted = mk.Chain.fit(data / "sp2000_rating_counts.csv", absorbing="D")
    assert counted.table("transitions")["probability"][0] == 208 / 232
    for chain in (counted, mk.Chain.fit(data / "sp_creditmetrics_percent.csv")):
        assert chain.table("states")["stationary"] == pytest.approx([0] * 7 + [1])
        assert chain.table("absorption")["probability"] == pytest.approx([1] * 7)


def test_msnbc(data):
    chain = mk.Chain.fit(data / "msnbc990928.seq.gz")
    assert (len(chain.states), chain.states[0]) == (17, "frontpage")
    assert chain.table("entries")["count"].sum() == 989_818
    assert chain.table("states")["visits"].sum() == 4_698_794
    assert (chain.score(data / "msnbc990928.seq.gz")["steps"] == 1).sum() == 365_435


def test_channel_attribution(data):
    chain = mk.Chain.fit(data / "channel_paths.csv")
    states = chain.table("states")
    assert states["entry"] @ states["conversion_probability"] == pytest.approx(
        0.2238451356, abs=1e-10
    )
    credit = chain.table("attribution").to_pandas().set_index("state")
    effects = credit["removal_effect"][["alpha", "iota", "eta", "mi"]]
    assert list(effects) == pytest.approx([0.558399, 0.405835, 0.349026, 0.000180], abs=1e-6)
    assert credit["conversions"].sum() == pytest.approx(19_785)
    alpha = credit.loc["alpha", ["conversions", "first_touch", "last_touch", "linear"]]
    assert list(alpha) == pytest.approx([5344.95, 6308, 8447, 7574.718594], abs=0.005)


def test_the_faults_planted_in_a_shop(data):
    def against_other_dates(**options):
        fit = {"id": "session_id", "state": "event", **options}
        during = mk.Chain.fit(data / "shop_events.csv.gz", **fit)
        return during.compare(mk.Chain.fit(data / "shop_events.csv.gz", **fit, outside=True))

    mobile = against_other_dates(since="2024-04-09", until="2024-05-09", segment="platform=mobile")
    assert list(mobile["to"][:3]) == ["checkout_bug"] * 3
    payment = against_other_dates(since="2024-05-19", until="2024-06-07").to_pandas().iloc[0]
    assert list(payment[:4]) == ["payment_details", "purchase", 12 / 144, 104 / 404]


@pytest.mark.parametrize(
    ("name", "lines"), [("nasa_jul95_sample.log", 7084), ("apache_combined.log.gz", 10_000)]
)
def test_every_line_of_a_real_access_log_is_read(data, name, lines):
    everything = ["assets", "bots", "failed", "redirects", "methods"]
    assert mk.Chain.fit(data / name, keep=everything).table("states")["visits"].sum() == lines
    pages = mk.Chain.fit(data / name).states
    assert not [page for page in pages if "?" in page or page.endswith((".gif", ".png", ".css"))]
