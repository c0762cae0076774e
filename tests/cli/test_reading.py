"""A file as people save it gives the clean file's table, or a message with the remedy."""

import bz2
import gzip
import io
import json
import lzma
import re
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import bayesreg as br
from bayesreg.cli.options import ColumnOptions, FileOptions, SplitOptions
from bayesreg.cli.sources import open_source
from bayesreg.cli.training import read_training
from tests.cli.running import run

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
            found = read_training(
                source, ColumnOptions("y", **columns or {}), file, SplitOptions(), labels=False
            )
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


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def stata(table, **options):
    buffer = io.BytesIO()
    table.to_stata(buffer, write_index=False, version=118, **options)
    return buffer.getvalue()


def edited(table, edit):
    book, buffer = (
        openpyxl.load_workbook(io.BytesIO(workbook({"Data": table}, index=False))),
        io.BytesIO(),
    )
    edit(book.active)
    book.save(buffer)
    return buffer.getvalue()


def with_results(content, results, calculated):
    """Store the results of a workbook's formulas, as XlsxWriter or as Excel would."""
    archive, results = zipfile.ZipFile(io.BytesIO(content)), iter(results)
    members = {name: archive.read(name).decode() for name in archive.namelist()}
    page = "xl/worksheets/sheet1.xml"
    members[page] = re.sub(r"<v ?/>|<v></v>", lambda _: f"<v>{next(results)}</v>", members[page])
    if calculated:
        members["xl/workbook.xml"] = members["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    return zipped(members)


def string_views(table):
    cells, buffer = pa.Table.from_pandas(table), io.BytesIO()
    views = pa.array(table["town"].tolist(), pa.string_view())
    try:
        pyarrow.parquet.write_table(cells.set_column(1, "town", views), buffer)
    except pa.ArrowNotImplementedError:
        pytest.skip("This PyArrow cannot write string views.")
    return buffer.getvalue()


FORMATS = {
    "data.csv.gz": lambda: gzip.compress(CLEAN.encode()),
    "DATA.CSV.BZ2": lambda: bz2.compress(EUROPEAN.encode()),
    "data.xz": lambda: lzma.compress(CLEAN.encode()),
    "data.csv.zst": lambda: pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "data.zip": lambda: zipped({"data.csv": CLEAN, "__MACOSX/._data.csv": ""}),
    "text.dta": lambda: stata(TABLE),
    "labels.dta": lambda: stata(TABLE.astype({"town": "category"})),
    "views.parquet": lambda: string_views(TABLE),
}


@pytest.mark.parametrize("name", FORMATS)
def test_other_formats_give_the_clean_table(read, name):
    assert_clean(read(FORMATS[name](), name))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (gzip.compress(CLEAN.encode())[:-30], "cut.csv.gz", "cannot be read"),
        *((CLEAN, f"data.{kind}", "cannot be read") for kind in ("gz", "bz2", "xz", "zst", "zip")),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "data.zip", "'a.csv', 'b.csv'. Give one"),
        (gzip.compress(stata(TABLE)), "data.dta.gz", "Unpack"),
        (CLEAN, "data.dta", "not a readable Stata"),
        ("", "data.dta", "not a readable Stata"),
        (stata(TABLE)[:-600], "data.dta", "not a readable Stata"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_broken_archives_get_a_message(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


# What follows runs the commands, and does what their messages say.

PLAIN = pd.DataFrame(RNG.normal(size=(40, 3)).round(3), columns=["x", "z", "y"])
TEXT = PLAIN.to_csv(index=False)
NAMED = PLAIN.set_axis([f"plot {k}" for k in range(40)])
OFFER = re.compile(r"--[a-z-]+( ('[^']*'|\d+|space|tab|cp1252|utf-16))?")
"""An option with its value, as a message offers it."""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run `fit` or `predict`, and return its output and its messages."""
    monkeypatch.chdir(tmp_path)
    model = br.BayesianRegressor(br.Normal(lam=1.0), method="map")
    model.fit(PLAIN[["x", "z"]], PLAIN["y"]).save("fit.nc")
    starts = {
        "fit": "fit --target y --prior flat --method map --seed 1",
        "predict": "predict fit.nc",
    }

    def command(verb, content, name="data.csv", options="", status=0):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run(f"{starts[verb]} {name} {options}", status)

    return command


def first_remedy(message):
    advice = re.split(r"\b(?:[Pp]ass|with|such as) (?=--)", message, maxsplit=1)[1]
    return re.match(rf"({OFFER.pattern} ?)+", advice)[0]


def result(printed):
    return re.sub(r" \d+ more rows? \w+ dropped.*", "", printed.stdout)


def with_row(table, values, position=None):
    rows = table.to_numpy().tolist()
    rows.insert(len(rows) if position is None else position, list(values))
    return pd.DataFrame(rows, columns=table.columns)


def as_csv(table, **options):
    return table.to_csv(index=False, **options)


TOTALLED = with_row(PLAIN, PLAIN.sum().round(3))
LARGE = PLAIN.assign(x=(PLAIN["x"] * 1e4).round(1))
ONE_OPTION = {
    "aligned": PLAIN.to_string(index=False) + "  \n",
    "tildes": as_csv(PLAIN, sep="~"),
    "row names": NAMED.to_csv(index_label=False),
    "title with a comma": "Plots, by yield\n" + TEXT,
    "two headers": "Width,Depth,Yield\n" + TEXT,
    "two notes": TEXT + "Source: a survey\nMay, 2024\n",
    "padded note": TEXT + "Source: a survey,,\n",
    "utf-16": TEXT.encode("utf-16"),
    "cp1252": ("Été\n" + TEXT).encode("cp1252"),
    "quoted decimal commas": as_csv(PLAIN, decimal=","),
    "total without a label": as_csv(TOTALLED),
    "total labelled in a column of numbers": TEXT + "1,Total,2\n",
    "total and mean": TEXT + "Total,1,2\nMean,3,4\n",
    "total.xlsx": workbook({"Data": TOTALLED}, index=False),
    "total.parquet": TOTALLED.to_parquet(),
    "total.dta": stata(TOTALLED),
}


@pytest.mark.parametrize("verb", ["fit", "predict"])
@pytest.mark.parametrize("name", ONE_OPTION)
def test_the_first_remedy_gives_the_clean_result(command, verb, name):
    file = verb, ONE_OPTION[name], name if "." in name else "data.txt"
    remedy = first_remedy(command(*file, status=2)[1])
    assert result(command(*file, remedy)) == result(command(verb, TEXT))


@pytest.mark.parametrize("mark", [",", "'", " "])
def test_the_marks_that_are_offered_read_the_numbers(command, mark):
    content = as_csv(LARGE.assign(x=[f"{x:,}".replace(",", mark) for x in LARGE["x"]]))
    remedy = re.search(r"pass (.*?)(, or|\.$)", command("predict", content, status=2)[1])[1]
    assert command("predict", content, options=remedy) == command("predict", as_csv(LARGE))


def test_a_table_as_r_writes_it_takes_two_remedies(command):
    content, options = NAMED.to_csv(sep=" ", index_label=False, quoting=2), ""
    for _ in range(2):
        options += " " + first_remedy(command("fit", content, options=options, status=2)[1])
    assert command("fit", content, options=options)[0] == command("fit", TEXT)[0]


USELESS = {
    "codes of digits and letters": [
        f"{1000 + k}-{chr(65 + k % 26)}{chr(65 + k % 7)}" for k in range(40)
    ],
    "padded IDs": [f"{7 * k:04}" for k in range(40)],
    "telephones": [f"0171 23 45 {k:02}" for k in range(40)],
    "mostly empty": [1, 2, 3, *[None] * 37],
    "empty": [None] * 40,
}


@pytest.mark.parametrize("values", USELESS.values(), ids=USELESS)
def test_a_column_of_no_use_is_offered_to_drop(command, values):
    content = as_csv(PLAIN.assign(extra=values))
    remedy = first_remedy(command("fit", content, status=2)[1])
    assert command("fit", content, options=remedy) == command("fit", TEXT)
    assert command("predict", content) == command("predict", TEXT)


def test_a_few_gaps_or_a_mostly_empty_target_are_offered_no_drop(command):
    for name, kept in (("x", 35), ("y", 10)):
        content = as_csv(PLAIN.assign(**{name: PLAIN[name][:kept]}))
        remedy = first_remedy(command("fit", content, status=2)[1])
        expected = result(command("fit", as_csv(PLAIN[:kept])))
        assert result(command("fit", content, options=remedy)) == expected


def test_dropping_most_rows_for_one_column_is_pointed_out(command):
    content = as_csv(PLAIN.assign(z=PLAIN["z"][:10]))
    assert first_remedy(command("fit", content, options="--drop-missing")[1]) == "--drop 'z' "


def test_every_mark_of_a_missing_value_is_offered(command):
    content = TEXT + "?,1,1\nunknown,2,2\n1,1,1\n"
    remedy = first_remedy(command("fit", content, status=2)[1])
    assert "Dropped 2 of 43" in command("fit", content, options=f"{remedy} --drop-missing")[1]


@pytest.mark.parametrize("name", ["data.csv", "data.parquet", "data.dta"])
def test_a_number_marks_missing_values_in_every_format(read, name):
    table = PLAIN.assign(x=PLAIN["x"].mask(PLAIN.index < 2, -999))
    content = {"csv": as_csv, "parquet": pd.DataFrame.to_parquet, "dta": stata}[name[5:]](table)
    assert len(read(content, name, {"drop_missing": True}, na=["-999"])) == 38


def test_a_marker_of_zero_spares_false(read):
    assert_clean(read(CLEAN, na=["0"]))


def test_text_without_a_byte_order_mark_is_not_offered_the_same_encoding_again(command):
    file = "fit", TEXT.encode("utf-16-le"), "data.txt"
    assert "as --encoding utf-16-le," in command(*file, "--encoding utf-16", status=2)[1]
    assert command(*file, "--encoding utf-16-le") == command("fit", TEXT)


def test_a_heading_among_the_rows_is_named(command):
    assert re.search("row 42 .* heading.* delete it", command("fit", TEXT + TEXT, status=2)[1])


def test_a_stata_label_on_one_value_makes_no_category(read):
    content = stata(PLAIN.assign(age=[99, *range(39)]), value_labels={"age": {99: "refused"}})
    with pytest.raises(ValueError, match="--na 'refused'"):
        read(content, "data.dta")
    found = read(content, "data.dta", {"drop_missing": True}, na=["refused"])
    assert found["age"].tolist() == list(range(39))


def test_leading_zeros_are_codes_until_declared(read):
    codes = ["02134", "10001", "09021", "10001"] * 10

    def show_zeros(page):
        for cell in page["D"]:
            cell.number_format = "00000"

    table = PLAIN.assign(zip=codes)
    files = {
        "data.csv": as_csv(table),
        "data.parquet": table.to_parquet(),
        "data.xlsx": edited(table.astype({"zip": int}), show_zeros),
    }
    for name, content in files.items():
        with pytest.raises(ValueError, match=r"Pass --categorical 'zip'.*--numeric 'zip'"):
            read(content, name)
        assert read(content, name, {"categorical": ["zip"]})["zip"].tolist() == codes
        assert read(content, name, {"numeric": ["zip"]})["zip"][0] == 2134
    assert read("x,y\n0,1\n0.5,2\n10,3\n")["x"].tolist() == [0, 0.5, 10]


STRAY_QUOTES = {
    "never closed": {24: '"urgent'},
    "opened twice": {24: '"urgent', 30: '"late'},
    "closed by inches": {24: '"urgent', 30: '5"'},
    "ditto marks": {24: '"', 25: '"'},
}


@pytest.mark.parametrize("verb", ["fit", "predict"])
@pytest.mark.parametrize("line", ["{x},{z},{y},{note}\n", "{note},{x},{z},{y}\n"])
@pytest.mark.parametrize("notes", STRAY_QUOTES.values(), ids=STRAY_QUOTES)
def test_a_stray_quote_is_named_by_its_line(command, verb, line, notes):
    rows = [line.format(**row, note=notes.get(k, "ok")) for k, row in PLAIN.iterrows()]
    content = re.sub("[{}]", "", line) + "".join(rows)
    assert re.search(r"[Ll]ines? 26 ", command(verb, content, status=2)[1])
    assert command("predict", content.replace('"', "")) == command("predict", TEXT)


def test_a_cell_may_span_lines(command):
    prose, address = 'Dry,\n\nthen "wet"', "1 High St\nSpringfield, IL, 62701, USA"
    clean = command("predict", TEXT)
    assert command("predict", as_csv(PLAIN.assign(note=prose))) == clean
    content = as_csv(PLAIN.assign(note=address))
    remedy = first_remedy(command("predict", content, status=2)[1])
    assert command("predict", content, options=remedy) == clean


COUNTS = pd.DataFrame(RNG.poisson(3, (40, 3)), columns=list(PLAIN))
UNROUNDED = pd.DataFrame(RNG.uniform(0, 10, (40, 3)), columns=list(PLAIN))
TOTALS = {
    "label in the last column": (with_row(PLAIN.assign(n="a"), [1, 2, 3, "Total"]), 42),
    "label in the middle row": (with_row(PLAIN.assign(n="a"), [1, 2, 3, " TOTAL:"], 20), 22),
    "first row": (with_row(PLAIN, PLAIN.sum(), 0), 2),
    "subtotal": (with_row(PLAIN, PLAIN[:10].sum(), 10), 12),
    "small counts": (with_row(COUNTS, COUNTS.sum()), 42),
    "rounded after adding": (with_row(UNROUNDED, UNROUNDED.sum()).round(1), 42),
    "one column not added": (with_row(PLAIN, [0.5, *PLAIN.sum()[1:]]), 42),
    "one column blank": (with_row(PLAIN, [None, *PLAIN.sum()[1:]]), 42),
}


@pytest.mark.parametrize(("table", "row"), TOTALS.values(), ids=TOTALS)
def test_a_total_is_named_by_its_row(read, table, row):
    with pytest.raises(ValueError, match=f"Row {row} .*summary.*--keep-totals"):
        read(as_csv(table))
    assert len(read(as_csv(table.fillna(0)), keep_totals=True)) == 41


def test_ordinary_rows_are_not_taken_for_totals(read):
    rng = np.random.default_rng(1)
    tables = [
        *(rng.integers(-9, 10, (30, 2)) for _ in range(50)),
        *(rng.poisson(0.3, (12, 2)) for _ in range(50)),
        *(rng.lognormal(0, 3, (20, 2)).round() for _ in range(50)),
        rng.normal(size=(20_000, 2)).round(1),
        np.arange(60).reshape(30, 2),
        np.column_stack([2 ** np.arange(20), rng.normal(size=20)]),
    ]
    for values in tables:
        assert len(read(as_csv(pd.DataFrame(values, columns=["x", "y"])))) == len(values)
    assert len(read(as_csv(PLAIN.assign(loss=["Partial", "Total"] * 20)))) == 40


def test_a_level_that_the_model_knows_is_no_total(command):
    table = PLAIN.assign(grade=["Good", "Average"] * 20)
    command("fit", as_csv(table), options="--save fit.nc")
    assert len(command("predict", as_csv(table.iloc[[0, 2, 1]]))[0].splitlines()) == 4


@pytest.mark.parametrize("verb", ["fit", "predict"])
def test_formulas_need_their_results(command, verb):
    def write_formulas(page):
        for cell in page["B"][1:]:
            cell.value = f"={cell.value}*1"

    bare = edited(PLAIN, write_formulas)
    for content in (bare, with_results(bare, [0] * 40, calculated=False)):
        message = command(verb, content, "data.xlsx", status=2)[1]
        assert re.search("'z' has a formula with no stored result, in row 2.*save it", message)
    for calculated in (True, False):
        saved = with_results(bare, PLAIN["z"], calculated)
        assert command(verb, saved, "data.xlsx") == command(verb, TEXT)
    command(
        verb,
        with_results(bare, [0] * 40, calculated=True),
        "data.xlsx",
        "--prior ridge --lam 1" * (verb == "fit"),
    )
    command("fit", bare, "data.xlsx", "--drop z")


def test_merged_cells_hold_for_each_of_their_rows(read):
    table = PLAIN.assign(site=np.repeat(["north", "south"], 20))

    def merge(page):
        page["XFD1048576"].number_format = "0.0"
        page.merge_cells("F2:F50")
        page.merge_cells("D2:D21")
        page.merge_cells("D22:D42")
        for column in "ABC":
            page.merge_cells(f"{column}41:{column}42")

    assert read(edited(table, merge), "data.xlsx").to_dict("list") == table.to_dict("list")


def test_a_named_index_is_no_predictor_unless_asked_for(command):
    table = PLAIN.assign(id=np.arange(40) ** 2)
    content = table.set_index("id").to_parquet()
    printed, note = command("fit", content, "data.parquet")
    assert printed == command("fit", TEXT)[0]
    used = command("fit", content, "data.parquet", first_remedy(note))
    assert used == command("fit", as_csv(table))
    assert "\n3,4," in command("predict", content, "data.parquet", "--copy id")[0]


def test_every_row_is_fitted_or_counted_with_its_reason(command):
    content = as_csv(PLAIN.assign(w=[0, 0, 0, *[1] * 37], x=PLAIN["x"][2:]))
    options = "--weights w --drop-missing --skip-footer 4 --json"
    document = json.loads(command("fit", content, options=options)[0])
    counts = {each["reason"]: each["rows"] for each in document["dropped"]}
    assert counts == {"--skip-footer": 4, "missing values": 2, "a weight of 0": 1}
    assert document["rows"] + document["dropped_rows"] == 40
