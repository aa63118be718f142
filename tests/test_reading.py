"""Files as people save them give the clean file's result, or an error that names the cause."""

import datetime as dt
import gzip
import json

import markovkit as mk
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

ROWS = [
    (store, dt.date(2024, 1, 1) + dt.timedelta(day), 900.5 + 37.25 * day + 7 * (day % 3) + shift)
    for store, shift in [("North", 0), ("Süd", 100)]
    for day in range(20)
]
FRAME = pd.DataFrame(ROWS, columns=["store", "date", "units"])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


def lines(row, header="store,date,units"):
    return "\n".join([header, *(row(*cells) for cells in ROWS)]) + "\n"


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def dated(pattern):
    return lines(lambda store, date, units: f'{store},"{date.strftime(pattern)}",{units}')


def unix(per_second):
    def row(store, date, units):
        return f"{store},{(date - dt.date(1970, 1, 1)).days * 86400 * per_second},{units}"

    return lines(row)


def result(data, **options):
    """Numbers that depend on every id, time and measurement."""
    table = mk.Trajectory.fit(data, **options).table("parameters")
    return list(table[table.columns[0]]), list(table["estimate"])


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_the_clean_file_is_read_right(save):
    ids, estimates = result(save(CLEAN))
    north = np.polyfit(np.arange(20) * 86400.0, FRAME["units"][:20], 2)[::-1]
    assert ids[0] == "North"
    assert ids[-1] == "Süd"
    np.testing.assert_allclose(estimates[:3], north, rtol=1e-8)


SAVED_AGAIN = {
    "a currency as the unit": CLEAN.replace("\n", "\n,,$\n", 1),
    "semicolons": lines(lambda s, d, u: f"{s};{d};{european(u)}", "store;date;units"),
    "thousands": lines(lambda s, d, u: f'{s},{d},"${u:,.2f}"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "line breaks": lines(lambda s, d, u: f'{s},{d},{u},"a\n""b"",\nc"', "store,date,units,note"),
    "stray quote": lines(lambda s, d, u: f'{s},27" monitor,{d},{u}', "store,note,date,units"),
    "padded": CLEAN.replace(",", " , ").replace("store", " STORE").replace("date", "Date"),
    "title": "Sales report, 2024\nExported by the till\n\n" + CLEAN,
    "padded title": "Sales report,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nSüd", "\n\n,,\nSüd"),
    "units": CLEAN.replace("units\n", "units\n,,[kg]\n"),
    "totals": CLEAN + "Total,,52000\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "index": FRAME.to_csv(),
    "shuffled": FRAME.sample(frac=1, random_state=0).to_csv(index=False),
    "gaps": CLEAN
    + "".join(f"North,2024-02-0{n + 1},{na}\n" for n, na in enumerate(["", "NA", "-"])),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%B %d, %Y"),
    "compact dates": dated("%Y%m%d"),
    "offsets": dated("%Y-%m-%dT02:00:00+02:00"),
    "serials": lines(lambda s, d, u: f"{s},{(d - dt.date(1899, 12, 30)).days},{u}"),
    **{f"unix {unit}": unix(unit) for unit in (1, 10**3, 10**6, 10**9)},
    "gzip": gzip.compress(CLEAN[:99].encode()) + gzip.compress(CLEAN[99:].encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "json lines": FRAME.astype({"date": str}).to_json(orient="records", lines=True),
    "json list": FRAME.astype({"date": str}).to_json(orient="records", indent=2),
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same(save, way):
    ids, estimates = result(save(SAVED_AGAIN[way]))
    clean_ids, clean = result(save(CLEAN))
    assert ids == clean_ids
    np.testing.assert_allclose(estimates, clean, rtol=1e-12)


def write_xlsx(path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    for row in [["Sales report"], [], list(FRAME.columns), *ROWS]:
        sheet.append(row)
    book.save(path)


def write_stream(path):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=7)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: FRAME.to_parquet(path, row_group_size=7),
        lambda path: pl.from_pandas(FRAME).write_parquet(path),
        lambda path: pa.feather.write_feather(FRAME, path),
        write_stream,
        write_xlsx,
    ],
    ids=["parquet", "polars parquet", "feather", "arrow stream", "xlsx"],
)
def test_binary_formats_give_the_same_and_are_refused_when_cut_short(save, tmp_path, write):
    path = tmp_path / "data"
    write(path)
    assert result(path) == result(save(CLEAN))
    with pytest.raises(mk.DataError, match="data"):
        result(save(path.read_bytes()[:-60], "data"))


def test_no_header_other_encodings_several_files_and_pipes(save, command):
    clean = result(save(CLEAN))
    assert result(save(CLEAN.split("\n", 1)[1]), id="x0") == clean
    assert result(save(CLEAN.encode("cp1252")), encoding="windows-1252") == clean
    halves = [FRAME[:25], FRAME[25:][["units", "store", "date"]]]
    assert result([save(half.to_csv(), f"{n}.csv") for n, half in enumerate(halves)]) == clean
    piped = command("fit", "trajectory", "-", "-o", "-", input=CLEAN).stdout
    assert piped == command("fit", "trajectory", save(CLEAN), "-o", "-").stdout


def test_dotted_names_reach_into_nested_data(save, tmp_path):
    records = [
        {
            "shop": {"name": store},
            "date": str(date),
            "params": [
                {"key": "other", "value": {"string_value": "x", "double_value": None}},
                {"key": "units", "value": {"string_value": None, "double_value": units}},
            ],
        }
        for store, date, units in ROWS
    ]
    pa.parquet.write_table(pa.Table.from_pylist(records), tmp_path / "ga4.parquet")
    for path in [save("\n".join(map(json.dumps, records)), "ga4.jsonl"), tmp_path / "ga4.parquet"]:
        assert result(path, id="shop.name", columns="params.units") == result(save(CLEAN))


def test_a_column_is_judged_as_a_whole(save):
    values = np.append(np.arange(100_000.0), 0.5)
    path = save("t,y\n" + "".join(f"{t},{y:g}\n" for t, y in enumerate(values)))
    assert result(path, powers=0)[1] == pytest.approx([values.mean()], rel=1e-12)

    days = [2] * 30_000 + [3] * 30_000 + [13]
    path = save("date,y\n" + "".join(f"{day:02}/01/2024,{day}\n" for day in days))
    assert result(path, powers=(0, 1))[1] == pytest.approx([2, 1 / 86400], rel=1e-9)


REFUSED = {
    'line 4, column "units": "about 9" is not a number': CLEAN.replace("989.0", "about 9"),
    'line 4, column "units": "inf" is infinite': CLEAN.replace("989.0", "inf"),
    'line 3, column "date": "2024-02-30" is not a date': CLEAN.replace("01-02", "02-30", 1),
    "line 3: this row has 4 fields": CLEAN.replace("944.75", "944,75"),
    "line 22: a quote opens here": CLEAN.replace("Süd", '"Süd', 1),
    "line 22: this is not UTF-8 text; name its encoding with --encoding": CLEAN.encode("cp1252"),
    "line 1: this is not UTF-8": "t,y\n1,2\n".encode("utf-16-le"),
    "--time-format day-first": "date,y\n01/02/2024,1\n01/03/2024,2\n01/04/2024,4\n",
    "--decimal point": "t;y\n1;1.234\n2;2.345\n3;3.456\n",
    "damaged or cut short": gzip.compress(CLEAN.encode())[:-9],
    "cut short": pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-9],
    "line 2: EOF while parsing": '{"t": 1, "y": 2}\n{"t": 2, "y',
    "the file is empty": "",
    "there are no rows": "t,y\n",
    'could be any of "a", "b"': "t,a,b\n1,2,3\n2,3,4\n",
    "several columns are called": "t,y,y\n1,2,3\n2,3,4\n",
    "past the limit of 64 MiB": gzip.compress(b"x" * 2**20) * 70,
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_refused_by_name(save, message):
    with pytest.raises(mk.DataError) as refusal:
        result(save(REFUSED[message]))
    assert "data.csv" in str(refusal.value)
    assert message in str(refusal.value)


def test_near_matches_are_suggested(save, command):
    with pytest.raises(mk.DataError, match='did you mean "units"'):
        result(save(CLEAN), columns="unit")
    with pytest.raises(mk.UsageError, match='did you mean "powers"'):
        result(save(CLEAN), power=2)
    assert "--columns" in command("fit", "hmm", "data.csv", "--colums", "y", status=2).stderr


def test_every_row_left_out_is_counted(save):
    model = mk.Trajectory.fit(save(CLEAN + ",2024-03-01,5\nNorth,,5\nNorth,,6\n\n"))
    summary = " ".join(model.summary().split())
    assert "Read 43 rows and used 40. Left out 1 row with no id, 2 rows with no time." in summary
    assert "Skipped 1 empty row." in summary


def test_frames_of_every_library_give_the_same(save):
    import duckdb

    stamped = FRAME.astype({"date": "datetime64[ns]"})
    frames = [
        FRAME,
        stamped.astype({"store": "category"}).sample(frac=1, random_state=0),
        stamped.set_index("date"),
        stamped.set_index("date").rename_axis(None),
        stamped.assign(date=stamped["date"].dt.tz_localize("Asia/Tokyo")),
        stamped.assign(date=stamped["date"].dt.to_period("D")),
        stamped.assign(note=[1, "mixed"] * 20),
        pl.from_pandas(FRAME),
        pa.table(FRAME),
        duckdb.from_df(FRAME),
        {name: column.to_numpy() for name, column in stamped.items()},
    ]
    clean = result(save(CLEAN))
    for frame in frames:
        assert result(frame, columns="units") == clean


@pytest.mark.parametrize("as_list", [False, True])
def test_the_nan_that_python_writes_in_json_is_a_gap(save, as_list):
    rows = [{"id": 'a "NaN\\', "t": t, "x": x} for t, x in enumerate([1, np.nan, 3, 5, 4])]
    text = json.dumps(rows) if as_list else "\n".join(map(json.dumps, rows))
    tables = (mk.Trajectory.fit(it).table("parameters") for it in (save(text), pd.DataFrame(rows)))
    pd.testing.assert_frame_equal(*(table.to_pandas() for table in tables))


def test_a_cover_sheet_is_passed_over(save, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Sales export": ["March"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.read_csv(save(CLEAN)).to_excel(book, sheet_name="Data", index=False)
    assert result(tmp_path / "book.xlsx") == result(save(CLEAN))
    with pytest.raises(mk.DataError, match="--sheet chooses another"):
        mk.Trajectory.fit(tmp_path / "book.xlsx", columns="costs")
