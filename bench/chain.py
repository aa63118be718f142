"""Event logs beside DuckDB and Polars, and chain algebra beside deeptime, quantecon and SciPy."""

import itertools
import subprocess
import sys
from functools import partial
from pathlib import Path

import markovkit as mk
import numpy as np
import polars as pl
from harness import best_time, duration

DATA = Path(__file__).parent / "data"
EVENTS, USERS, PAGES = 20_000_000, 1_000_000, 5_000


def synthetic_log():
    """Sessions of six events on average over a month. Pages are drawn by Zipf's law."""
    rng = np.random.default_rng(0)
    begins = rng.random(EVENTS) < 1 / 6
    begins[0] = True
    session, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
    clock = np.cumsum(rng.integers(1, 200, EVENTS))
    seconds = clock + (rng.integers(0, 30 * 86_400, len(firsts)) - clock[firsts])[session]
    popularity = np.cumsum(1 / np.arange(1, PAGES + 1))
    pages = np.searchsorted(popularity, rng.random(EVENTS) * popularity[-1])
    urls = pl.Series([f"/section-{page % 50}/page-{page}.html" for page in range(PAGES)])
    users = rng.integers(0, USERS, len(firsts))[session]
    log = pl.DataFrame({"user": users, "time": seconds + 1_700_000_000, "page": urls.gather(pages)})
    # No user has two events in one second, as DuckDB would order those by chance.
    log = log.unique(["user", "time"], maintain_order=True).sort("time", maintain_order=True)
    return log.with_columns(user=pl.format("u{}", "user"), time=pl.from_epoch("time"))


def ours(data):
    return mk.Chain.fit(data, id="user", time="time", state="page", session_gap="30m")


def by_duckdb(path):
    import duckdb

    duckdb.sql("set enable_progress_bar = false")
    return duckdb.sql(f"""
        select previous as "from", page as "to", count(*) as "count"
        from (
            select page, lag(page) over visit as previous, time - lag(time) over visit as pause
            from '{path}' window visit as (partition by "user" order by time)
        )
        where pause <= interval 30 minutes group by all
    """).pl()


def by_polars(data, in_order=True):
    kinds = {"user": pl.Categorical, "page": pl.Categorical}
    if not isinstance(data, str | Path):
        log = pl.DataFrame(data).lazy()
    elif str(data).endswith(".csv"):
        log = pl.scan_csv(data, schema_overrides=kinds | {"time": pl.Datetime("us", "UTC")})
    else:
        log = pl.scan_parquet(data)
    log = log.cast(kinds).with_columns(pl.col("user").to_physical())
    log = log.sort("user", maintain_order=True) if in_order else log.sort("user", "time")
    goes_on = (pl.col("user").diff() == 0) & (pl.col("time").diff() <= pl.duration(minutes=30))
    moves = log.select(pl.col("page").shift().alias("from"), to="page", goes_on=goes_on)
    return moves.filter("goes_on").group_by("from", "to").len("count").collect()


def same_counts(chain, theirs):
    kinds = {"from": pl.String, "to": pl.String, "count": pl.Int64}
    counts = chain.table("transitions").to_polars().select(*kinds)
    return counts.sort("from", "to").equals(theirs.cast(kinds).sort("from", "to"))


def peak_megabytes(function, path):
    """The most memory that a process of its own takes to count the file, less its imports."""
    script = f"""
import duckdb, chain
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
chain.{function.__name__}({str(path)!r})
print(peak() - before)
"""
    folder = Path(__file__).parent
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder)
    return int(printed.split()[-1]) / 1024


def log_file(order, form):
    path = DATA / f"log_{order}.{form.lower()}"
    if not path.exists():
        DATA.mkdir(exist_ok=True)
        is_first = (order, form) == ("ordered", "Parquet")
        log = synthetic_log() if is_first else pl.read_parquet(log_file("ordered", "Parquet"))
        if order == "shuffled":
            log = log.sample(fraction=1, shuffle=True, seed=1)
        if form == "CSV":
            log.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
        else:
            log.write_parquet(path)
    return path


def logs(bench):
    for order, form in itertools.product(("ordered", "shuffled"), ("CSV", "Parquet")):
        if bench.wants(name := f"log, {order} {form}"):
            path = log_file(order, form)
            peers = {
                "DuckDB": partial(by_duckdb, path),
                "Polars": partial(by_polars, path, order == "ordered"),
            }
            bench.race(name, partial(ours, path), peers, same_counts)
    for library in ("Polars", "pandas"):
        if bench.wants(name := f"log, frame of {library}"):
            log = pl.read_parquet(log_file("ordered", "Parquet"))
            frame = log if library == "Polars" else log.to_pandas()
            bench.race(
                name, partial(ours, frame), {"Polars": partial(by_polars, frame)}, same_counts
            )


def memory():
    print("\n| Peak memory | markovkit | DuckDB | Polars |\n|---|---|---|---|")
    for form in ("CSV", "Parquet"):
        path = log_file("ordered", form)
        peaks = [peak_megabytes(function, path) for function in (ours, by_duckdb, by_polars)]
        print(f"| log, ordered {form} |", *(f"{peak:,.0f} MB |" for peak in peaks), flush=True)


def synthetic_site(sessions, pages):
    """Sessions of seven events on average. A page links to five near it and seven popular ones."""
    rng = np.random.default_rng(0)
    popularity = np.cumsum(np.arange(1, pages + 1) ** -0.9)

    def popular(shape):
        return np.searchsorted(popularity, rng.random(shape) * popularity[-1])

    near = (np.arange(pages)[:, None] + rng.integers(1, 50, (pages, 5))) % pages
    links = np.hstack([near, popular((pages, 7))])
    session, page, steps = np.arange(sessions), popular(sessions), []
    while len(session):
        steps.append(pl.DataFrame({"session": session, "page": page}))
        stays = rng.random(len(session)) < 6 / 7
        session, page = session[stays], links[page[stays], rng.integers(0, 12, stays.sum())]
    return pl.concat(steps).with_columns(page=pl.format("/shop/item-{}", "page"))


def sites():
    """Questions that no peer answers, on a usual site and on a very large one."""
    print("\n| Site | Fit | `states` | `attribution` |\n|---|---|---|---|")
    for sessions, pages, order in [
        (150_000, 3000, 1),
        (150_000, 3000, 2),
        (2 * 10**6, 1_500_000, 1),
    ]:
        log = synthetic_site(sessions, pages)
        seconds, chain = best_time(
            partial(mk.Chain.fit, log, goal="/shop/item-30", order=order), 0.1
        )
        tables = [
            best_time(partial(chain.table, name), 0.1)[0] for name in ("states", "attribution")
        ]
        site = f"{len(log):,} events, {len(chain.states):,} states, order {order}"
        print(f"| {site} |", *(f"{duration(one)} |" for one in [seconds, *tables]), flush=True)


def arrays(bench):
    from deeptime.markov.tools.estimation import count_matrix

    def same(chain, theirs):
        counts = chain.table("counts")
        return np.array_equal(np.column_stack([counts[state] for state in chain.states]), theirs)

    for size in (10, 1000):
        states = np.random.default_rng(size).integers(0, size, 10_000_000)

        def by_bincount(states=states, size=size):
            pairs = states[:-1] * size + states[1:]
            return np.bincount(pairs, minlength=size * size).reshape(size, size)

        peers = {
            "bincount": by_bincount,
            "deeptime": partial(count_matrix, states, 1, sparse_return=False),
        }
        name = f"array of 10 million, {size:,} states"
        bench.race(name, partial(mk.Chain.fit, states), peers, same)


def matrices():
    """Names, transition matrices, and whether a sparse factorisation of them is affordable."""
    from scipy import sparse

    rng = np.random.default_rng(0)

    def stochastic(weights):
        return (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).tocsr()

    def tangle(size):
        rows = np.repeat(np.arange(size), 10)
        columns = rng.integers(0, size, len(rows))
        columns[::10] = np.roll(np.arange(size), -1)
        return stochastic(sparse.csr_array((rng.random(len(rows)), (rows, columns))))

    def line(size):
        weights = 1 + rng.random(size - 1)
        return sparse.diags_array([weights, weights], offsets=[-1, 1])

    for size in (200, 2000):
        weights = rng.random((size, size))
        yield f"dense, {size:,} states", weights / weights.sum(axis=1, keepdims=True), False
    yield "random, 20,000 states", tangle(20_000), False
    yield "random, a million states", tangle(1_000_000), False
    yield "line of 500,000 states", stochastic(line(500_000)), True
    yield (
        "grid of 300 x 300",
        stochastic(sparse.csr_array(sparse.kronsum(line(300), line(300)))),
        True,
    )


def algebra(bench, name, matrix, factorises):
    import quantecon
    from deeptime.markov.tools import analysis
    from scipy import sparse
    from scipy.sparse import linalg

    size = matrix.shape[0]

    def solve(system, right):
        if factorises:
            return linalg.spsolve(system.tocsc(), right)
        return linalg.bicgstab(system, right, rtol=1e-9)[0]

    def rest():
        return sparse.eye_array(size - 1, format="csr") - matrix[1:, 1:]

    def pinned():
        shares = np.append(1, solve(rest().T, matrix[[0], 1:].toarray()[0]))
        return shares / shares.sum()

    def eigenvector():
        shares = linalg.eigs(matrix.T, k=1, tol=1e-12)[1][:, 0].real
        return shares / shares.sum()

    if sparse.issparse(matrix):
        stationary = {"SciPy": pinned if factorises else eigenvector}
        hitting = {"SciPy": lambda: np.append(0, solve(rest(), np.ones(size - 1)))}
    else:
        stationary = {
            "quantecon": lambda: quantecon.gth_solve(matrix),
            "deeptime": lambda: analysis.stationary_distribution(matrix),
            "SciPy": eigenvector,
        }
        hitting = {"deeptime": lambda: analysis.mfpt(matrix, 0)}

    def close(ours, theirs):
        return np.allclose(ours, theirs, rtol=1e-5, atol=0)

    # Each timed call of ours builds and checks the chain too.
    bench.race(
        f"stationary, {name}",
        lambda: mk.Chain(matrix).table("states")["stationary"],
        stationary,
        close,
    )
    bench.race(
        f"hitting times, {name}",
        lambda: mk.Chain(matrix).table("hitting", target=0)["steps"],
        hitting,
        close,
    )


def run(bench):
    bench.heading("Event logs to a chain")
    logs(bench)
    if bench.wants("memory") and sys.platform == "linux":
        memory()
    if bench.wants("sites"):
        sites()
    bench.heading("Chains from arrays, and their algebra")
    if not bench.only.startswith(("log", "memory", "sites")):
        arrays(bench)
        for case in matrices():
            algebra(bench, *case)
    bench.mean()
