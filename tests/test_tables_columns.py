"""What columns are taken to mean, in training and when another file is matched to it."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from askey.tables import TableError, read_matching, read_training

N = 40
RANDOM = np.random.default_rng(0)
SIZE = RANDOM.normal(size=N).round(2)
LABELS = ["a", "b"] * (N // 2)


@pytest.fixture
def train(tmp_path):
    """Read a file of the given columns, then "size" and, unless it is given, the target "y"."""

    def train(columns, header=True, **arguments):
        frame = pd.DataFrame({**columns, "size": SIZE})
        frame["y"] = frame.pop("y") if "y" in frame else LABELS
        frame.to_csv(tmp_path / "train.csv", index=False, header=header)
        return read_training(tmp_path / "train.csv", **arguments)

    return train


@pytest.fixture
def match(tmp_path):
    """Read text as a training file's schema says."""

    def match(trained, text, **arguments):
        (tmp_path / "new").write_text(text, encoding="utf-8")
        return read_matching(tmp_path / "new", trained.schema, **arguments)

    return match


def test_missing_markers_are_silent_and_a_stray_word_is_not(train):
    markers = ["", "?", "NA", "n/a", "-", "None", "#DIV/0!"]
    data = train({"x": [*SIZE[:32], *markers, "tall"]})
    np.testing.assert_array_equal(data.features["x"], [*SIZE[:32], *[np.nan] * 8])
    assert data.notes == [
        "Column 'x': 1 cell with no number read as missing, such as 'tall' on line 41."
    ]


def test_the_largest_float_marks_a_missing_value(train, match):
    data = train({"x": [*SIZE[1:], -1.797e308]})
    np.testing.assert_array_equal(data.features["x"], [*SIZE[1:], np.nan])
    assert "'-1.797e+308' on line 41" in data.notes[0]
    assert match(data, "x,size\n1,1\n2,1\n1e308,1\n").features["x"].count() == 2


def test_a_measurement_stays_one_beside_many_words(train):
    data = train({"x": [*SIZE[:15], *["<0.01"] * 25]})
    np.testing.assert_array_equal(data.features["x"], [*SIZE[:15], *[np.nan] * 25])
    assert "25 cells" in data.notes[0]


def test_grades_codes_and_none_are_categories(train):
    columns = {
        "doors": ["2", "3", "4", "more"] * 10,
        "zone": ["01", "02", "10", "01"] * 10,
        "plan": ["none", "half", "full", "None"] * 10,
    }
    data = train(columns)
    assert {name: data.features[name].tolist() for name in columns} == columns
    assert "'more' on line 5" in data.notes[0]


def test_a_rare_respelling_joins_its_category_but_short_codes_keep_their_case(train, match):
    data = train({"gene": ["AA"] * 39 + ["Aa"], "y": ["Yes", "No"] * 19 + ["yes", "No"]})
    assert data.features["gene"].nunique() == 2
    assert data.y.tolist() == ["Yes", "No"] * 20
    assert "'yes' on line 40" in data.notes[0]
    assert match(data, "gene,size\naa,1\n").features["gene"].tolist() == ["aa"]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
    ],
)
def test_dates_are_days_since_1970(train, layout):
    days = pd.date_range("2024-01-02", periods=N, freq="9D")
    first = (date(2024, 1, 2) - date(1970, 1, 1)).days
    data = train({"day": days.strftime(layout)})
    assert data.features["day"].tolist() == list(range(first, first + 9 * N, 9))


def test_one_impossible_date_leaves_the_others_as_they_are(train):
    data = train({"day": ["1970-13-01", *["1970-02-01"] * 39]})
    assert data.features["day"][1:].tolist() == [31] * 39


def test_times_are_fractions_of_a_day_in_utc(train):
    times = ["1970-01-02T06:00:00Z", "1970-01-02 11:30+05:30", "1/2/1970 6:00 AM", "1/13/70 18:00"]
    assert train({"at": times * 10}).features["at"][:4].tolist() == [1.25, 1.25, 1.25, 12.75]


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("patient_id", RANDOM.permutation(N) * 7, True),
        ("PatientID", np.arange(N) % 30, True),
        ("sample", [f"S-{n}" for n in range(N)], True),
        ("instant", np.arange(1, N + 1), True),
        ("Sample code number", RANDOM.permutation(N) * 31, True),
        ("store_id", np.arange(N) % 3, False),
        ("price", RANDOM.permutation(N) * 100_003, False),
        ("acid", RANDOM.permutation(N) * 3, False),
        ("day", np.arange(1, N + 1), False),
    ],
)
def test_identifiers_are_left_out_unless_kept(train, name, values, is_identifier):
    data = train({name: values})
    assert (name not in data.features) == is_identifier == any(name in n for n in data.notes)
    assert name in train({name: values}, keep=[name]).features


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["+1", "-1"] * 20, "classification"),
        ([2, 4] * 20, "classification"),
        ([1, 2, 3, 5, 6] * 8, "classification"),
        (["01", "02", "03", "04", "05"] * 8, "classification"),
        ([3, 4, 5, 6, 7] * 8, "regression"),
        (SIZE.tolist(), "regression"),
    ],
)
def test_the_task_follows_the_target_and_labels_keep_their_spelling(train, values, task):
    data = train({"y": values})
    assert data.schema.task == task
    assert data.y.tolist() == (values if task == "regression" else list(map(str, values)))


def test_columns_go_by_name_or_position(train):
    columns = {"Heat load": SIZE * 2, "cold": SIZE * 3, "batch": [7, 8] * 20, "junk": SIZE}
    data = train(columns, targets=["heat_load,2"], ignore=["junk"], group="3")
    np.testing.assert_array_equal(data.y, np.c_[SIZE * 2, SIZE * 3])
    assert list(data.features) == ["size", "y"]
    assert data.groups.tolist() == ["7", "8"] * 20


def test_rows_without_a_target_are_left_out(train):
    data = train({"y": ["a", "?", *LABELS[2:]]})
    assert data.features["size"].tolist() == np.delete(SIZE, 1).tolist()
    assert "1 row without a target" in data.notes[0]
    assert "line 3" in data.notes[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"targets": ["z"]}, "no column 'z'.*'size', 'y'"),
        ({"targets": ["4"]}, "no column '4'"),
        ({"task": "regression"}, "regression needs numbers"),
        ({"task": "classification", "targets": ["size"]}, "too many for classes"),
        ({"task": "classification", "targets": ["1,2"]}, "one --target"),
        ({"task": "ranking"}, "--task is"),
    ],
)
def test_impossible_requests(train, arguments, message):
    with pytest.raises(TableError, match=message):
        train({"x": SIZE}, **arguments)


def test_new_rows_are_read_with_the_trained_types(train, match):
    trained = train({"zone": ["01", "10"] * 20, "day": ["25/01/1970", "26/01/1970"] * 20})
    data = match(
        trained, "Size;extra;day;zone\n1,5;x;01/02/1970;10\n?;y;;01\n\nbig;z;03/01/1970;7\n"
    )
    assert list(data.features) == ["zone", "day", "size"]
    assert data.features["zone"].tolist() == ["10", "01", "7"]
    np.testing.assert_array_equal(data.features["day"], [31, np.nan, 2])
    np.testing.assert_array_equal(data.features["size"], [1.5, np.nan, np.nan])
    assert data.lines.tolist() == [2, 3, 5]
    assert "not seen in training, such as '7'" in data.notes[0]
    with pytest.raises(TableError, match="lacks 2 columns of the model's: 'zone', 'day'"):
        match(trained, "size,extra\n1.5,x\n")


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("row", ["S-99,hill,1.5,a", "S-99,hill,1.5,", "S-99,hill,1.5", "hill,1.5"])
def test_one_row_without_a_header_matches_by_position(train, match, header, row):
    columns = {"name": [f"S-{n}" for n in range(N)], "site": ["hill", "dale"] * 20}
    assert match(train(columns, header), row).features.values.tolist() == [["hill", 1.5]]


@pytest.mark.parametrize("header", [True, False])
def test_a_first_row_of_grades_is_neither_names_nor_units(train, match, header):
    grades = {"doors": ["more", "2", "4", "2"] * 10, "seats": ["more", "2", "4", "5", "2"] * 8}
    trained = train(grades, header, ignore=["3"])
    assert len(trained.y) == N
    assert len(match(trained, "more,more\n2,4\n4,2\n").features) == 3


@pytest.mark.parametrize("row", ["45116,1.5", "2024-01-31,1.5 lb"])
def test_values_in_a_new_form_are_refused_rather_than_lost(train, match, row):
    trained = train({"day": ["2024-01-30", "2024-01-31"] * 20})
    with pytest.raises(TableError, match=r"in training, and now has 3 cells .* line 2"):
        match(trained, "day,size\n" + f"{row}\n" * 3)


def test_words_that_training_had_among_its_numbers_stay_missing(train, match):
    trained = train({"dose": ["about 3"] * 10 + list(SIZE[10:])})
    assert match(trained, "dose,size\nabout 3,1\n").features["dose"].isna().all()


def test_forward_folds_share_neither_a_time_nor_a_group(train):
    plots = RANDOM.permutation(N) // 4
    data = train({"plot": plots, "t": plots // 2 + RANDOM.integers(2, size=N)}, group="1", time="2")
    folds = data.forward_folds()
    assert len(folds) > 1
    for earlier, later in (map(data.take, fold) for fold in folds):
        assert earlier.times.max() < later.times.min()
        assert not set(earlier.groups) & set(later.groups)
    np.testing.assert_array_equal(data.features["size"], SIZE[data.lines - 2])
    with pytest.raises(TableError, match="every row needs a value there, and line 3 has none"):
        train({"t": [1, "?", *range(38)]}, time="t")


def test_no_new_row_is_lost(train, match):
    trained = train({"site": ["hill", "dale"] * 20, "depth": SIZE})
    rows = "moor,,\nhill,1,2\n?,?,?\ndale,3,4\nfen,,\n"
    for text in (rows, "site,depth,size\n" + rows, "site,depth,size\n?,-,-\n" + rows[7:]):
        assert len(match(trained, text).features) == 5
    with pytest.raises(TableError, match="needs 4 of them, or 3 without the target, but it has 2"):
        match(trained, "hill,1\n")


def test_dashes_under_the_header_are_no_row_to_predict(train, match):
    data = match(train({"site": ["hill", "dale"] * 20}), "site,size\n,-\nhill,1\n-,-\n")
    assert data.lines.tolist() == [3, 4]


def test_targets_are_matched_on_request(train, match):
    data = match(train({"y": ["+1", "-1"] * 20}), "y,size\n1,2\n-1.0,3\n,4\n", targets=())
    assert data.y[:2].tolist() == ["+1", "-1"]
    assert pd.isna(data.y[2])


def test_libsvm_rows_get_the_trained_width(tmp_path, match):
    (tmp_path / "train").write_text("1 1:1 4:2\n2 2:1\n")
    trained = read_training(tmp_path / "train")
    assert match(trained, "0 2:5\n0\n").features.toarray().tolist() == [[0, 5, 0, 0], [0] * 4]
    unlabelled = match(trained, "1:3 9:1\n")
    assert unlabelled.features.toarray().tolist() == [[3, 0, 0, 0]]
    assert "past the model's last feature" in unlabelled.notes[0]
    with pytest.raises(TableError, match="from 0"):
        match(trained, "1 0:1\n")
    with pytest.raises(TableError, match="LIBSVM"):
        match(trained, "1,2,3,4\n")
