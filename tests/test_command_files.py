"""A file as people save it gives the clean table's result, or a message whose flag works."""

import gzip
import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from cvglm import cv_glm
from cvglm._cli import main

pytestmark = pytest.mark.filterwarnings("always::cvglm.CVGLMWarning")


@pytest.fixture
def table(mtcars):
    return mtcars[["mpg", "wt", "hp"]].assign(kind=np.resize(["None", "é", "null"], 32))


@pytest.fixture
def dated(mtcars):
    return mtcars[["mpg", "wt"]].assign(sold=pd.date_range("2024-01-13", periods=32, freq="9D"))


@pytest.fixture
def command(tmp_path, capsys):
    """Gives the raw error, or the message of a refusal. Warnings are kept in ``said``."""

    def run(content, *flags, formula="mpg ~ .", name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        code = main([str(path), formula, "--json", *flags])
        out, run.said = capsys.readouterr()
        assert code == 0 or run.said.count("\n") == 1
        return json.loads(out)["delta"]["raw"] if code == 0 else run.said

    return run


def clean(table, formula="mpg ~ .", **options):
    return pytest.approx(cv_glm(table, formula, **options).delta.raw, rel=1e-9)


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def ending(text, header="", rows=""):
    first, *others = text.splitlines()
    return "\n".join([first + header, *(line + rows for line in others)]) + "\n"


def write_table(table, sep=" "):
    """As R's function of that name writes it."""
    named = table.set_axis([f"car {k}" for k in range(len(table))])
    return named.to_csv(sep=sep, index_label=False, quoting=2, lineterminator="\n")


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


def stata(table, **options):
    content = io.BytesIO()
    table.to_stata(content, write_index=False, version=118, **options)
    return content.getvalue()


SAVED = {
    "row numbers": lambda t: t.to_csv(),
    "byte-order mark and CRLF": lambda t: "\ufeff" + csv(t).replace("\n", "\r\n"),
    "CR": lambda t: csv(t).replace("\n", "\r"),
    "empty rows": lambda t: csv(t).replace("\n", "\n\n") + ",,\n",
    "spaces around values": lambda t: csv(t).replace(",", " , "),
    "separators end all lines": lambda t: ending(csv(t), ",,", ",,"),
    "separators end the header": lambda t: ending(csv(t), ",,"),
    "a separator ends the rows": lambda t: ending(csv(t), rows=","),
    "separators end the rows": lambda t: ending(csv(t), ",", ",,,"),
    "separators end the last row": lambda t: csv(t)[:-1] + ",,,,\n",
    "semicolons": lambda t: csv(t, sep=";"),
    "tabs": lambda t: ending(csv(t, sep="\t"), rows="\t"),
    "pipes": lambda t: csv(t, sep="|"),
    "aligned": lambda t: t.to_string(index=False),
    "aligned with row numbers": lambda t: t.to_string(),
    "aligned by eye": lambda t: csv(t.replace("é", "a b")).replace(",", "   "),
    "write.table": write_table,
    "write.table with commas": lambda t: write_table(t, ","),
    "write.table and rows that end": lambda t: ending(write_table(t, ";"), rows=";"),
    "write.table and lines that end": lambda t: ending(write_table(t, ";"), ";", ";"),
    "blank lines above": lambda t: "\n \n" + csv(t),
    "title": lambda t: "Cars, 1974\n\n" + csv(t),
    "title with an open quote": lambda t: '"Cars\n' + csv(t),
    "padded title": lambda t: "mpg,,,\n,,,\n" + csv(t),
    "title that names the columns": lambda t: "mpg on wt hp kind\n" + csv(t, sep=";"),
    "title as wide as the table": lambda t: "mpg of old cars\n" + csv(t, sep=" "),
    "details above": lambda t: "Response,mpg\nYear,1974\n" + csv(t),
    "many comments": lambda t: "".join(f"# note {k}\n" for k in range(200)) + csv(t),
    "Excel's separator line": lambda t: "sep=;\n" + csv(t, sep=";"),
    "capitals": lambda t: "Cars\n" + csv(t.rename(columns=str.upper)),
    "joined files": lambda t: csv(t[:3]) + "\ufeff" + csv(t[3:]),
    "decomposed accents": lambda t: csv(t).replace("é", "e\u0301", 3),
    "padded missing value": lambda t: csv(t) + "20,NA ,100,None\n",
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("formula", ["mpg ~ .", "log(mpg) ~ wt + hp + kind"])
def test_files_that_need_no_flag(table, command, how, formula):
    assert command(SAVED[how](table), formula=formula) == clean(table, formula)


@pytest.mark.parametrize("sep", [",", ";", "\t", "|", " "])
@pytest.mark.parametrize("other", ["weight, in lb; dry", "weight\n(lb)", "2020"])
def test_names_with_separators_in_them(table, command, sep, other):
    text = csv(table.rename(columns={"mpg": "miles per gallon", "wt": other}), sep=sep)
    assert command("Cars\n" + text, formula="miles.per.gallon ~ .") == clean(table)


def test_a_title_that_fits_the_rows(table, command):
    text = "Response,mpg\nYear,1974\n" + csv(table[["wt", "mpg"]])
    assert command(text) == clean(table, "mpg ~ wt")
    assert command(
        "mpg of old cars\n" + csv(table.rename(columns={"hp": "2020"}), sep=" ")
    ) == clean(table)


def test_aligned_columns_are_neither_shifted_nor_joined(table, command):
    assert command(table.rename(columns={"hp": "horse power"}).to_string()) == clean(table)
    rows = (f"{k:3}  {k % 3} {'b c' if k % 2 else 'e d'}\n" for k in range(20))
    assert "fields" in command("mpg  a kin\n" + "".join(rows))


def test_a_value_that_spells_the_response_is_no_header(table, command):
    table = table.rename(columns={"mpg": "y"}).assign(kind=np.resize(["y", "n"], 32))
    assert command(csv(table), formula="y ~ .") == clean(table, "y ~ .")
    margins = csv(table.assign(a=1, b=2), header=["y", "wt", "hp", "kind", "", ""])
    assert command(margins, formula="y ~ .") == clean(table, "y ~ .")
    words = pd.DataFrame({"y": np.resize(["y", "n", "n"], 32), "x": table.kind})
    found = command(csv(words), "--family", "binomial", formula="y ~ .")
    assert found == clean(words, "y ~ .", family="binomial")


def test_a_number_is_not_taken_for_the_name_that_r_would_give_it(table, command):
    table = table.assign(X1=np.arange(32) % 12)
    assert command(csv(table), formula="X1 ~ .") == clean(table, "X1 ~ .")
    assert "not a column" in command(csv(table), formula="X2 ~ .")
    years = table.rename(columns={"mpg": "2020"})
    assert command("Cars\n" + csv(years), formula="`2020` ~ .") == clean(table)


def test_one_column_and_row_numbers_by_name(table, command):
    assert command(csv(table[["mpg"]]), formula="mpg ~ 1") == clean(table, "mpg ~ 1")
    assert command(table.to_csv(), formula="mpg ~ X") == clean(table.reset_index(), "mpg ~ index")


def test_row_numbers_are_not_taken_for_a_column_x(table, command):
    assert "not a column" in command(table.to_csv(), formula="mpg ~ x")
    text = table.rename(columns={"wt": "x"}).to_csv()
    assert "could mean" in command(text, formula="mpg ~ . - X")
    assert command(text, formula="mpg ~ . - `Unnamed: 0`") == clean(table)


def test_too_few_names_do_not_shift_the_columns(table, command):
    text = table[["mpg", "wt"]].to_csv(header=False)
    assert "--names gives 2" in command(text, "--names", "mpg,wt")


def test_removing_a_column_leaves_one_with_a_shorter_name_as_dates(dated, command):
    text = csv(dated.assign(**{"sold.by": 1}))
    assert command(text, formula="mpg ~ . - sold.by") == clean(dated)


def large(table, spelling):
    return table.assign(hp=[spelling(f"{value * 10.25:,.2f}") for value in table.hp])


@pytest.mark.parametrize(
    ("save", "flags"),
    [
        (lambda t: csv(t, decimal=","), ["--decimal", ","]),
        (lambda t: csv(t, decimal=",", sep=";"), ["--decimal", ","]),
        (lambda t: csv(large(t, str)), ["--thousands", ","]),
        (
            lambda t: csv(large(t, lambda s: s.translate(str.maketrans(",.", ".,"))), decimal=","),
            ["--thousands", ".", "--decimal", ","],
        ),
        (
            lambda t: csv(large(t, lambda s: s.translate({44: "\xa0", 46: ","})), decimal=","),
            ["--thousands", " ", "--decimal", ","],
        ),
        (lambda t: csv(t, sep=":"), ["--sep", ":"]),
        (lambda t: csv(t, header=False), ["--names", "mpg,wt,hp,kind"]),
        (lambda t: csv(t, header=False, sep=" "), ["--names", "mpg,wt,hp,kind"]),
        (lambda t: "\n" * 1500 + csv(t), ["--skip-rows", "1500"]),
        (lambda t: csv(t) + "20,?,100,None\n", ["--na", "?"]),
        (lambda t: csv(t).encode("cp1252"), ["--encoding", "cp1252"]),
        (lambda t: csv(t).encode("utf-16"), ["--encoding", "utf-16"]),
        (lambda t: csv(t.replace("é", "e")).encode("utf-16-le"), ["--encoding", "utf-16"]),
    ],
)
def test_one_line_names_the_flag_that_a_file_needs(table, command, save, flags):
    assert flags[0] in command(save(table))
    assert command(save(table), *flags) == clean(table)


def test_points_between_thousands_are_not_taken_for_decimal_points(table, command):
    table = table.assign(mpg=table.mpg.round().astype(int), hp=table.hp * 10)
    spelt = table.assign(hp=[f"{value:,}".replace(",", ".") for value in table.hp])
    text = csv(spelt, sep=";", decimal=",")
    assert "--thousands" in command(text, formula="mpg ~ hp")
    found = command(text, "--decimal", ",", "--thousands", ".", formula="mpg ~ hp")
    assert found == clean(table, "mpg ~ hp")


def test_released_flags_still_work(table, command):
    assert command(csv(table, sep="\t"), "--sep", "tab") == clean(table)
    assert command(table.to_string(), "--sep", r"\s+") == clean(table)
    assert command("a\nb\n" + csv(table), "--skip-rows", "2", "--sep", ",") == clean(table)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda t: "", "Cannot read"),
        (lambda t: csv(t[:0]), "no rows"),
        (lambda t: csv(t, header=["mpg", "wt", "wt", "kind"]), "2 columns are named 'wt'"),
        (lambda t: csv(t.rename(columns={"mpg": "mpgs"})), "Did you mean 'mpgs'"),
        (lambda t: csv(t) + "20,2,5,100,None\n", "Line 34 of"),
        (lambda t: csv(t) + "20,2,5,1,00,None,,\n", "has 6 fields"),
        (lambda t: csv(t).replace("21.0", "21,0", 1), "Line 2 of"),
        (lambda t: csv(t) + '20,"3\n', "Cannot read"),
        (lambda t: csv(t, sep=" ") + "20 100 None\n", "has 3 fields"),
        (lambda t: ending(csv(t), rows=",x"), "has 5 fields"),
        (lambda t: "mpg wt\n" + "".join(f"{k}.5 {k} kg\n" for k in range(20)), "has 3 fields"),
        (lambda t: "mpg wt  kind\n" + "".join(f"{k} 1 a b\n" for k in range(20)), "has 4 fields"),
    ],
)
def test_files_that_are_refused(table, command, save, message):
    assert message in command(save(table))


def test_a_missing_or_damaged_file(command, capsys):
    assert main(["nowhere.csv", "y ~ x"]) == 1
    assert "nowhere.csv" in capsys.readouterr().err
    for name in ("a.xlsx", "a.parquet", "a.dta", "a.csv.gz", "a.zip"):
        assert "Cannot read" in command("mpg,wt\n1,2\n", name=name)


def test_a_parquet_file_with_nothing_in_it(command):
    assert "no rows" in command(pd.DataFrame().to_parquet(), name="a.parquet")


def test_short_lines_and_totals_are_reported(table, command):
    assert command(csv(table) + "20,3\n") == clean(table)
    assert "line 34" in command.said
    total = f"{table.mpg.sum()},{table.wt.sum()},{table.hp.sum()},Total\n"
    assert command(csv(table) + total, formula="mpg ~ wt") == clean(table, "mpg ~ wt")
    assert "totals" in command.said
    table.loc[31, "kind"] = "Total"
    assert command(csv(table), formula="mpg ~ wt") == clean(table, "mpg ~ wt")


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y"]
    + ["%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p"],
)
def test_dates(dated, command, spelling):
    dated.loc[3, "sold"] = pd.NaT
    formula = "mpg ~ I(as.numeric(sold) %% 7) + sold + I(sold > '2024-06-01')"
    assert command(csv(dated, date_format=spelling), formula=formula) == clean(dated, formula)


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t.isoformat(),
        lambda t: t.strftime("%d/%m/%Y %H:%M"),
        lambda t: t.strftime("%b %d, %Y, %I:%M:%S %p"),
        lambda t: t.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        lambda t: str(t.tz_localize("UTC").tz_convert("America/New_York")),
    ],
)
def test_dates_with_times(dated, command, spell):
    dated["sold"] += pd.to_timedelta(dated.index * 97, unit="min")
    assert command(csv(dated.assign(sold=dated.sold.map(spell)))) == clean(dated)


@pytest.mark.parametrize(
    ("step", "spelling"), [("MS", "%Y-%m"), ("MS", "%b %Y"), ("37min", "%H:%M"), ("7s", "%X")]
)
def test_months_and_times_of_day(dated, command, step, spelling):
    dated["sold"] = pd.date_range("2021-01-01", periods=32, freq=step)
    assert command(csv(dated, date_format=spelling)) == clean(dated)


@pytest.mark.parametrize(
    ("spelling", "order"), [("%d/%m/%Y", "dmy"), ("%m/%d/%Y", "mdy"), ("%y/%m/%d", "ymd")]
)
def test_an_order_that_the_dates_leave_open(dated, command, spelling, order):
    dated["sold"] = [pd.Timestamp(2024, 1 + k % 5, 1 + k % 12) for k in range(32)]
    text = csv(dated, date_format=spelling)
    assert f"--date-order {order}" in command(text)
    assert command(text, "--date-order", order) == clean(dated)
    for formula in ("mpg ~ wt", "mpg ~ . - sold"):
        assert command(text, formula=formula) == clean(dated, "mpg ~ wt")
    formula = f"mpg ~ wt + as.Date(sold, format='{spelling}')"
    assert command(text, formula=formula) == clean(dated)


def test_dates_that_are_refused(dated, command):
    text = csv(dated, date_format="%d/%m/%Y")
    assert "'31/02/2024'" in command(text + "20,3,31/02/2024\n")
    assert "'2024-02-31'" in command(csv(dated) + "20,3,2024-02-31\n")
    assert "'13/01/2024'" in command(text, "--date-order", "mdy")
    assert "--na" in command(text + "20,3,unknown\n")
    assert command(text + "20,3,unknown\n", "--na", "unknown") == clean(dated)
    born = dated.assign(sold=[pd.Timestamp(1960 + k, 1, 20) for k in range(32)])
    assert "century" in command(csv(born, date_format="%d/%m/%y"))


def test_dates_survive_points_between_thousands(dated, command):
    text = csv(dated, date_format="%d.%m.%Y", sep=";", decimal=",")
    assert command(text, "--decimal", ",", "--thousands", ".") == clean(dated)


@pytest.mark.parametrize(
    "levels",
    [
        ["1:10", "1:20", "1:40"],
        ["2008-09", "2009-10", "2011-12"],
        ["1001-01-02", "1002-01-01", "1002-03-01"],
    ],
)
def test_labels_that_resemble_dates(table, command, levels):
    assert command(csv(table.assign(kind=np.resize(levels, 32)))) == clean(table)


def test_versions_are_not_dates(table, command):
    versions = np.resize(["1.2.10", "1.3.11", "2.1.10"], 32)
    assert "factor(kind)" in command(csv(table.assign(kind=versions)))


def test_times_used_as_labels(table, command):
    text = csv(table.assign(kind=np.resize(["09:00", "10:00", "15:00"], 32)))
    assert command(text, formula="mpg ~ factor(kind)") == clean(table, "mpg ~ kind")
    found = command(text, formula="mpg ~ I(kind == '09:00')")
    assert found == clean(table, "mpg ~ I(kind == 'None')")


@pytest.mark.parametrize(
    "ids",
    [
        ["1.1", "1.10", "1.2", "1.20"],
        ["7", "07", "007", "8"],
        ["1e2", "100", "10e1", "5"],
        ["01/02/03", "1/2/03", "02/01/03", "x"],
        [str(2**60 + k) for k in range(4)],
        [str(10**25 + k) for k in range(4)],
    ],
)
def test_ids_stay_distinct(table, command, ids):
    text = csv(table.assign(id=np.resize(ids, 32))) + ",,,,\n"
    expected = clean(table.assign(id=np.arange(32) % 4), "mpg ~ wt", groups="id")
    assert command(text, "--groups", "id", formula="mpg ~ wt") == expected


@pytest.mark.parametrize("first", [2**60, 10**25])
def test_long_ids_in_a_formula_beside_missing_ones(table, command, first):
    text = csv(table.assign(kind=[str(first + k % 3) for k in range(32)])) + "20,3,100,\n"
    assert command(text, formula="mpg ~ factor(kind)") == clean(table, "mpg ~ kind")


@pytest.mark.parametrize(
    "spell",
    [str, lambda k: f"{k}.0", lambda k: f"{pd.Timestamp(2024, 1 + k, 28 - k):%d/%m/%Y}"],
)
def test_a_seed_gives_the_same_groups_however_they_are_spelt(table, command, spell):
    table["id"] = np.arange(32) % 12
    text = csv(table.assign(id=table.id.map(spell)))
    found = command(text, "--groups", "id", "-K", "3", "--seed", "1", formula="mpg ~ wt")
    assert found == clean(table, "mpg ~ wt", groups="id", K=3, seed=1)


def test_types_are_those_of_the_whole_file(command):
    random, n = np.random.default_rng(0), 300_000
    ids = np.append(np.resize(["1", "2", "3"], n - 20), ["A"] * 10 + ["B"] * 10)
    table = pd.DataFrame({"mpg": random.integers(9, size=n), "id": ids, "wt": np.arange(n) % 7})
    text = csv(table)
    found = command(text, "--groups", "id", formula="mpg ~ wt")
    assert found == clean(table, "mpg ~ wt", groups="id")
    assert command(text, formula="mpg ~ factor(id)") == clean(table, "mpg ~ factor(id)")
    assert command.said == ""


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("data.csv.gz", lambda t: gzip.compress(("Cars\n" + csv(t, sep=";")).encode())),
        ("data.XLSX", lambda t: workbook(notes=pd.DataFrame({"mpg is": ["a"]}), cars=t)),
        ("data.v2.parquet", lambda t: t.set_index("sold").to_parquet()),
        (
            "data.parquet",
            lambda t: t.set_axis(t.index[::-1] ** 2).astype({"sold": str}).to_parquet(),
        ),
        ("data.dta", stata),
        ("data.dta.gz", lambda t: gzip.compress(stata(t))),
    ],
)
def test_formats(table, dated, command, name, save):
    table = table.assign(sold=dated.sold, is_big=table.hp > 120)
    table.loc[2, "wt"] = table.loc[5, "kind"] = None
    assert command(save(table), name=name) == clean(table)


def test_stata_value_labels(table, command):
    coded = table.assign(kind=np.arange(32) % 3)
    labels = {"kind": {0: "a", 1: "b", 2: "c"}, "hp": {335: "335 or more"}}
    assert command(stata(coded, value_labels=labels), name="data.dta") == clean(table)


def test_sheets(table, command):
    content = workbook(early=table[:20], late=table[10:])
    assert "--sheet 'early'" in command(content, name="data.xlsx")
    assert "'early', 'late'" in command(content, "--sheet", "other", name="data.xlsx")
    assert command(content, "--sheet", "late", name="data.xlsx") == clean(table[10:])


@pytest.mark.parametrize(("name", "package"), [("a.xlsx", "openpyxl"), ("a.parquet", "pyarrow")])
def test_a_missing_reader_is_named(table, tmp_path, name, package):
    path = tmp_path / name
    path.write_bytes(workbook(cars=table) if package == "openpyxl" else table.to_parquet())
    script = (
        f"import sys; sys.modules['{package}'] = sys.modules['fastparquet'] = None;"
        "from cvglm._cli import main; main(sys.argv[1:])"
    )
    arguments = [sys.executable, "-c", script, path, "mpg ~ wt"]
    assert (
        f"pip install -U {package}"
        in subprocess.run(arguments, capture_output=True, text=True).stderr
    )


def test_standard_input(table):
    done = subprocess.run(
        [sys.executable, "-m", "cvglm", "-", "mpg ~ .", "--json"],
        input=("Cars\n" + csv(table, sep="\t")).encode(),
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["delta"]["raw"] == clean(table)
