"""What spreadsheets add to CSV: formats of numbers and dates, codes, and rows near the header."""

from datetime import date, timedelta

import pytest
from helpers import cells, loaded, written

import clcentroid
from clcentroid import ClcentroidError

DAYS = [date(2020, 1, 1) + timedelta(23 * n) for n in range(30)]
MOMENTS = [(day - date(1970, 1, 1)).days * 86_400_000 for day in DAYS]


def column(*values, name="x", **options):
    rows = "".join(f'"{value}",{"ab"[n % 2]}\n' for n, value in enumerate(values))
    return loaded(f"{name},c\n{rows}", "data.csv", **options)


def header_after_saving(data):
    clcentroid.create("j48").build_classifier(data).save("m.model")
    return clcentroid.load_model("m.model").header


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 200)


@pytest.mark.parametrize(
    "values",
    [
        ("$1,234.50", "-$2.00", "0"),
        ("$1,234.50", "($2.00)", "$0"),
        ("1.234,5 €", "-2 €", "0 €"),
        ("1234.5%", "−2%", "0%"),
        ("1234.5kg", "-2 kg", "0"),
        ("1234.5", "(2)", "0"),
        ("1234,5", "2,00-", "0"),
        ("１２３４.５", "-2", "0"),
    ],
)
def test_formats_of_numbers(values):
    assert column(*values, "-").columns[0].tolist()[:3] == [1234.5, -2, 0]


def test_a_model_reads_its_values_in_other_spellings(caplog):
    assert column("TRUE", "false", like=column(1, 0)).columns[0].tolist() == [1, 0]
    assert column("2020", like=column("2021-03-04")).columns[0] == MOMENTS[:1]
    model = clcentroid.create("j48").build_classifier(column(*["Ann's van", "post"] * 2))
    assert model.predict(column("ｐｏｓｔ", "Ann’s\xa0van")).tolist() == ["b", "a"]
    assert not caplog.text
    column("Ann's van", "Ann’s van")
    assert "differ only in spelling" in caplog.text


def test_a_frame_may_have_the_unit_of_training():
    model = clcentroid.create("j48").build_classifier(column(*["$1.50", "$2,000.00"] * 2))
    assert model.predict({"x": ["$2,000.00", "$1"]}).tolist() == ["b", "a"]
    with pytest.raises(ClcentroidError, match="needs a number, not '€1'"):
        model.predict({"x": ["€1"]})


def test_a_model_remembers_its_unit(caplog):
    in_kg, plain = (header_after_saving(column(*v)) for v in (("1 kg", "2 kg"), (1, 2)))
    assert column("3 kg", like=in_kg).columns[0] == column("3", like=in_kg).columns[0] == [3]
    assert not caplog.text
    with pytest.raises(ClcentroidError, match="line 2: 'x' is in kg, but has '3 g'"):
        column("3 g", like=in_kg)
    with pytest.raises(ClcentroidError, match="line 2: 'x' had no % in training"):
        column("3%", like=plain)
    assert column("$3", like=plain).columns[0] == [3]
    assert "the $ in '$3' is passed over" in caplog.text


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%y", "%m/%d/%Y 12:00 AM"]
)
def test_dates_are_learned_and_recognised_in_any_spelling(form, caplog):
    data = column(*(day.strftime(form) for day in DAYS))
    assert (data.attribute(0).type, data.columns[0].tolist()) == ("date", MOMENTS)
    header = header_after_saving(data)
    for other in ("%Y-%m-%d", "%d/%m/%y", "%m-%d-%Y"):
        later = column(*(day.strftime(other) for day in DAYS), like=header)
        assert later.columns[0].tolist() == MOMENTS
    assert not caplog.text


def test_dates_of_an_unknown_order(caplog):
    assert column("03/04/2021", "05/06/2021").attribute(0).is_nominal
    assert "line 2: 'x': day and month cannot be told apart" in caplog.text
    assert "--date-order" in caplog.text
    data = column("03/04/2021", "05/06/2021", date_order="mdy")
    assert cells(data)[0][0].startswith("2021-03-04")
    assert cells(column("01/02/2022", like=header_after_saving(data)))[0][0][:10] == "2022-01-02"
    with pytest.raises(ClcentroidError, match=r"line 2: 'x': day and month.*--date-order"):
        column("01/02/2022", like=column("2021-03-04"))
    with pytest.raises(ClcentroidError, match="trained on numbers in this column"):
        column("01/02/2022", like=column(44269))
    with pytest.raises(ClcentroidError, match="must be dmy, mdy or ymd, not 'US'"):
        column("01/02/2022", date_order="US")


def test_another_column_or_a_later_block_settles_the_order(small_blocks):
    data = loaded("from,to,c\n03/04/2021,03/25/2021,a\n", "data.csv")
    assert cells(data)[0][0].startswith("2021-03-04")
    data = column(*["03/04/2021"] * 60, "25/04/2021")
    assert (len(data), cells(data)[0][0][:10]) == (61, "2021-04-03")
    with pytest.raises(ClcentroidError, match=r"line 62: .*not a date in the order dmy.*--nominal"):
        column(*["25/04/2021"] * 60, "04/25/2021")


@pytest.mark.parametrize("odd", ["soon", "31/02/2021", "04/25/2021"])
def test_a_column_of_nearly_all_dates_is_pointed_out(odd, caplog):
    assert column("25/04/2021", "26/04/2021", odd).attribute(0).is_nominal
    assert f"line 4: 'x': '{odd}' is not a date" in caplog.text


@pytest.mark.parametrize(
    "values",
    [
        [0, 1, 2, 3] * 5 + ["4+"],
        [1, 2] * 5 + ["3D"],
        [1, 1.5, 2, "3+"] * 5,
        [*range(100, 130), "B/7 30412", "LINE"],
        [*(f"{n}.01" for n in range(250, 290)), "V57", "E909"],
    ],
)
def test_codes_among_numbers_make_labels(values, caplog):
    assert [row[0] for row in cells(column(*values))] == list(map(str, values))
    assert f"'{values[-1]}' among its numbers" in caplog.text


@pytest.mark.parametrize(
    "values", [[*range(30), "3o"], [*(n + 0.5 for n in range(30)), "<0.5", "<0.5"]]
)
def test_faults_among_measurements_are_refused(values):
    with pytest.raises(ClcentroidError, match="line 32: 'x' needs a number"):
        column(*values)


def test_codes_that_begin_in_a_later_block(small_blocks, caplog):
    values = ["01", "2"] * 50 + ["4+"] + ["2"] * 30
    assert [row[0] for row in cells(column(*values))] == values
    assert len(caplog.messages) == 1


ROWS = "".join(f"{n}.5,{('red', 'blue')[n % 2]},{'ab'[n % 3 > 0]}\n" for n in range(12))


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "kg,,\n"),
        ("", "-,-,-\n"),
        ("", "kg/m3,[name],\n"),
        ("", "continuous,discrete,discrete\n,,class\n"),
        ("", "c,d,d\n,m,c\n"),
        ("", "<dbl>,<chr>,<fct>\n"),
        ("", "float64,object,object\nmm,,\n"),
        ("Measured,Seen,\n", ""),
        ("Report,,\nMade by,Ann\n\n,Looks,\n", "(kg),,\n"),
    ],
)
def test_rows_above_and_below_the_header(above, below, caplog):
    clean = loaded(f"mass,colour,c\n{ROWS}", "data.csv")
    for options in ({}, {"like": clean}):
        data = loaded(f"{above}mass,colour,c\n{below}{ROWS}", "data.csv", **options)
        assert (data.attributes, cells(data)) == (clean.attributes, cells(clean))
    assert len(caplog.messages) == 2 * below.count("\n")


@pytest.mark.parametrize(
    "rows",
    [
        "?,?,?\n1,u,a\n2,u,b\n",
        "-,Ann,z\n1,Bo,a\n2,Cy,b\n",
        "NA,text,a\n1,text,a\n2,u,b\n",
        "-,-,-\n+,-,+\n-,+,-\n",
        "d,c,s\nx,y,z\n",
        "[0-1),[1-2),[2-3)\n[1-2),[2-3),[3-4)\n",
    ],
)
def test_odd_first_rows_are_still_data(rows):
    assert len(loaded(f"x,k,c\n{rows}", "data.csv")) == rows.count("\n")


def test_totals_of_every_column_are_left_out():
    assert len(loaded("k,x,y\nu,1,2\nv,3,4\nTotal,4,6\n", "data.csv")) == 2


@pytest.mark.parametrize(("rows", "empty_rows"), [(32, 0), (30, 200)])
def test_totals_are_found_wherever_a_block_ends(small_blocks, rows, empty_rows):
    text = "k,x,y\n" + "u,1,2\n" * rows + "Total,4,6\n" + ",,\n" * empty_rows
    assert cells(loaded(text, "data.csv")) == [["u", "1", "2"]] * rows


@pytest.mark.parametrize("names", ["ORDER_ID,NETMASS (KG),C", "Order Id,Net Mass （kg）,C"])
def test_options_and_models_find_names_in_other_spellings(names):
    options = {"ignore": "order_id", "numeric": ["netMass (kg)"], "class_attribute": "c"}
    model = clcentroid.create("j48").build_classifier(
        loaded("order_id,netMass (kg),c\n" + "7,1,a\n8,2,b\n" * 2, "data.csv", **options)
    )
    data = clcentroid.load(written(f"{names}\n9,2,a\n", "data.csv"), **options)
    assert (data.num_attributes, model.predict(data).tolist()) == (2, ["b"])
