"""A folder of Parquet files gives what one file with the same rows gives."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesreg.cli import folder
from tests.cli.running import run

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(60, 2)), columns=["x", "y"])


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As in a large folder, the sample then comes from the first file alone.
    monkeypatch.setattr(folder, "SAMPLE_ROWS", 15)


def fit(data, options="", status=0):
    return run(f"fit {data} --target y --prior ridge --lam 1 --seed 1 --json {options}", status)


def assert_like_one_file(table, options=""):
    table.to_parquet("one.parquet")
    documents = [
        json.loads(fit(data, f"{options} --save fit.nc").stdout)
        for data in ("parts", "one.parquet")
    ]
    found, expected = ({c["predictor"]: c["mean"] for c in d["coefficients"]} for d in documents)
    assert found == pytest.approx(expected)
    assert len({(d["rows"], d["dropped_rows"]) for d in documents}) == 1
    predict = "predict fit.nc {} --copy x" + " --drop-missing" * ("--drop-missing" in options)
    outputs = [run(predict.format(data)).stdout for data in ("parts", "one.parquet")]
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in outputs))


def write_parts(table, size=20, **options):
    Path("parts").mkdir()
    for number, start in enumerate(range(0, len(table), size)):
        table[start : start + size].to_parquet(f"parts/part.{number}.parquet", **options)


def by_pandas(table):
    table.to_parquet("parts", partition_cols=["key"])


def by_polars(table):
    polars = pytest.importorskip("polars")
    polars.from_pandas(table).write_parquet("parts", partition_by="key")


@pytest.mark.parametrize("write", [by_pandas, by_polars])
@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ([2019, 2020, 2024], ""),
        ([0.5, 1.5, 2.5], ""),
        (["01", "02", "10"], "--categorical key"),
        (["a b", "c/d", "é=f"], ""),
        (["A", "B", None], "--drop-missing"),
    ],
)
def test_a_partition_key_is_an_ordinary_column(write, keys, options):
    table = TABLE.assign(key=[key for key in keys for _ in range(20)])
    write(table)
    # The predictions follow the files, and so the order in which their names sort.
    order = pd.concat(part.read().cells.to_pandas() for part in folder.find_parts(Path("parts")))
    assert_like_one_file(table.set_index("x").loc[order["x"]].reset_index(), options)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["01", "02", "10"], "--categorical 'key'"),
        (["2024-01-01", "2024-02-01", "2024-03-01"], "dates"),
    ],
)
def test_a_partition_key_is_judged_by_all_its_values(keys, message):
    by_pandas(TABLE.assign(key=np.repeat(keys, 20)))
    assert message in fit("parts", status=2).stderr


def test_leftovers_are_skipped_and_files_keep_their_order():
    write_parts(TABLE, size=5)
    for leftover in ("_temporary/0/part.parquet", ".staging/part.parquet", "_copy.parquet"):
        Path("parts", leftover).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("parts/part.0.parquet", Path("parts", leftover))
    Path("parts/notes.txt").touch()
    assert_like_one_file(TABLE)
    assert "Ignored 'notes.txt'" in fit("parts").stderr


def test_a_named_index_is_left_out():
    table = TABLE.set_axis(pd.Index(np.arange(60) ** 2, name="id"))
    write_parts(table)
    assert_like_one_file(TABLE)


def test_a_large_file_is_read_in_parts(monkeypatch):
    monkeypatch.setattr(folder, "PART_BYTES", 600)
    write_parts(TABLE, size=60, row_group_size=7)
    assert 1 < len(folder.find_parts(Path("parts"))) < 9
    assert_like_one_file(TABLE)


def test_a_fault_in_a_later_file_is_named():
    write_parts(TABLE)
    last = TABLE[40:]
    for table, message in (
        (last.assign(x=last["x"][:-1]), "part.2.parquet: 'x' (1). For instance, row 20 "),
        (last.assign(x="many"), "part.2.parquet has 'many'"),
        (last.assign(z=1), "part.2.parquet has 'z'"),
    ):
        table.to_parquet("parts/part.2.parquet")
        assert message in fit("parts", status=2).stderr
    Path("parts/part.2.parquet").write_text("x,y")
    assert "part.2.parquet is not a readable Parquet" in fit("parts", status=2).stderr
