"""A file as people save it gives the clean file's table, or a message with the remedy."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest

from bayesreg.cli.options import ColumnOptions, FileOptions
from bayesreg.cli.sources import open_source
from bayesreg.cli.training import read_training

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "area": np.append(1234.5, RNG.uniform(1000, 3000, 29).round(2)),
        "town": np.resize(["None", "Zürich", "New York, NY"], 30),
        "garden": np.resize([True, False], 30),
        "y": RNG.normal(size=30),
    }
)
CLEAN = TABLE.to_csv(index=False)
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", columns=None, **options):
        path, file = tmp_path / name, FileOptions(**options)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_source(path, file) as source:
            found = read_training(source, ColumnOptions("y", **columns or {}), file, labels=False)
        return found.X.assign(y=found.y)

    return read


def assert_clean(table):
    assert table.to_dict("list") == TABLE.to_dict("list")
    assert table["town"].dtype == "category"


def workbook(sheets, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, **options)
    return buffer.getvalue()


def with_column(values):
    return TABLE.assign(extra=list(values)).to_csv(index=False)


UNAMBIGUOUS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Houses sold\n\n" + CLEAN,
    "padded title": "Houses;;;\n;;;\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comment": "# Sold in May, June\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n", 3) + "\n\n",
    "padding": EUROPEAN.replace(";", " ; "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index": TABLE.to_csv(),
    "index saved twice": TABLE.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "Excel's truth": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "minus signs": CLEAN.replace(",-", ",−"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "the target in capitals": CLEAN.replace(",y\n", ",Y\n", 1),
}


@pytest.mark.parametrize("content", UNAMBIGUOUS.values(), ids=UNAMBIGUOUS)
def test_unambiguous_text_needs_no_option(read, content):
    assert_clean(read(content))


def test_parquet_and_workbooks(read):
    assert_clean(read(TABLE.set_axis(np.arange(30) ** 2).to_parquet(), "data.parquet"))
    notes = pd.DataFrame(index=["Read me"])
    found = read(workbook({"Notes": notes, "Data": TABLE}, startrow=2, startcol=1), "data.xlsx")
    pd.testing.assert_frame_equal(found, read(CLEAN), rtol=1e-14)


AMBIGUOUS = {
    "cp1252": (CLEAN.encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
    "thousands": (
        CLEAN.replace("1234.5", '"1,234.5"'),
        "row 2 has '1,234.5'.*--thousands",
        {"thousands": ","},
    ),
    "thousands points": (EUROPEAN.replace("1234,5", "1.234,5"), "--thousands", {"thousands": "."}),
    "two headers": ("Size,Place,Extras,Result\n" + CLEAN, "--header-row", {"header_row": 2}),
    "footnote": (CLEAN + "\nSource: a survey\n", "Row 33 .*--skip-footer", {"skip_footer": 1}),
    "total": (CLEAN + "6000,Total,,3\n", "'Total'.*--skip-footer 1", {"skip_footer": 1}),
    "other separator": (TABLE.to_csv(index=False, sep="~"), "--sep", {"separator": "~"}),
}


@pytest.mark.parametrize(("content", "message", "remedy"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_the_option_that_a_message_names_settles_it(read, content, message, remedy):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_clean(read(content, **remedy))


def test_a_point_among_semicolons_is_not_guessed(read):
    content = "x;y\n1.234;5\n12.500;6\n800;7\n"
    with pytest.raises(ValueError, match="two ways"):
        read(content)
    assert read(content, thousands=".")["x"].tolist() == [1234, 12500, 800]
    assert read(content, decimal=".")["x"].tolist() == [1.234, 12.5, 800]


def test_two_sheets_with_tables_need_a_choice(read):
    content = workbook({"May": TABLE[:5], "June": TABLE})
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        read(content, "data.xlsx")
    assert len(read(content, "data.xlsx", sheet="June")) == 30


DISGUISED = {
    "stray word": (["unknown", *range(29)], "row 2 has 'unknown'.*--na 'unknown'"),
    "currency": ([f"${k}" for k in range(30)], "plain number"),
    "units": ([f"{k} kg" for k in range(30)], "plain number"),
    "dates": (pd.date_range("2024-01-01", periods=3).repeat(10), "dates.*--drop 'extra'"),
    "IDs": ([f"house-{k}" for k in range(30)], "an ID.*--drop 'extra'"),
    "spellings": (["Male", "male", "Female"] * 10, "differ only in case"),
}


@pytest.mark.parametrize(("values", "message"), DISGUISED.values(), ids=DISGUISED)
def test_no_column_silently_becomes_categories(read, values, message):
    content = with_column(values)
    with pytest.raises(ValueError, match=message):
        read(content)
    assert_clean(read(content, columns={"drop": ["extra"]}))
    insisted = read(content, columns={"categorical": ["extra"]})["extra"]
    assert len(insisted.cat.categories) == len(set(values))


def test_parquet_dates_and_lists_are_refused(read):
    for values, message in ((pd.date_range("2024", periods=30), "dates"), ([[1]] * 30, "lists")):
        with pytest.raises(ValueError, match=message):
            read(TABLE.assign(extra=values).to_parquet(), "data.parquet")


def test_missing_values_are_counted_and_dropped_only_on_request(read, capsys):
    content = with_column(["n/a", "", -999, *range(27)])
    with pytest.raises(ValueError, match=r"2 rows: 'extra' \(2\).*row 2 has 'n/a'.*--drop-missing"):
        read(content)
    table = read(content, columns={"drop_missing": True}, na=["-999"])
    assert table["extra"].tolist() == list(range(27))
    assert "Dropped 3 of 30 rows" in capsys.readouterr().err


def test_na_can_be_a_level(read):
    content = with_column(["NA", "EU"] * 15)
    with pytest.raises(ValueError, match="--no-default-na"):
        read(content)
    assert set(read(content, default_na=False)["extra"]) == {"NA", "EU"}


def test_codes_keep_their_zeros_and_names_may_hold_commas(read):
    content = TABLE.assign(**{"zip, code": ["01", "1", "2"] * 10}).to_csv(index=False)
    table = read(
        content, columns={"keep": ["zip, code", "area,town"], "categorical": ["zip, code"]}
    )
    assert list(table) == ["zip, code", "area", "town", "y"]
    assert set(table["zip, code"]) == {"01", "1", "2"}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "data.csv", "no rows"),
        ("x,y\n", "data.csv", "no rows"),
        ("x,x,y\n1,2,3\n", "data.csv", "More than one column is called 'x'"),
        ("x,,y\n1,2,3\n", "data.csv", "Column 2 has values but no name"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "data.csv", "Row 4 has 3 cell"),
        ("x,y\na,1,2\nb,3,4\n", "data.csv", "has 2 name"),
        ("y\n1\n2\n", "data.csv", "No predictor"),
        ("x,yy\n1,2\n", "data.csv", "Did you mean 'yy'"),
        ("x,y\n1,yes\n2,no\n", "data.csv", "--likelihood logistic"),
        (CLEAN, "data.xlsx", "not a readable xlsx"),
        (CLEAN, "data.parquet", "not a readable Parquet"),
        (CLEAN, "data.xls", "Give a CSV"),
    ],
)
def test_broken_files_get_a_message(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)
