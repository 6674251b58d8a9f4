"""`askey.save` and `askey.load`: round trips, old files, damaged files and failed writes."""

import io
import json
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator, clone

import askey
from askey import kernels as K
from askey.persistence import ModelFileError, archive
from askey.persistence.layouts import LAYOUTS
from tests.model_files import samples

OLD_FILES = sorted(samples.FOLDER.glob("format-*/*.askey"))
X = samples.rows(24)
y = samples.amounts(X)


@pytest.fixture(scope="module")
def models():
    return samples.fitted_models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.askey"


@pytest.fixture
def round_trip(path):
    def through_a_file(model):
        askey.save(model, path)
        return askey.load(path)

    return through_a_file


def objects_in(value):
    """The value and everything that it holds, caches apart."""
    yield value
    if isinstance(value, dict):
        value = list(value.values())
    elif hasattr(value, "__dict__") and not isinstance(value, list | tuple):
        layout = next((each for each in LAYOUTS.values() if each.cls is type(value)), None)
        value = [list(part.values()) for part in layout.split(value)] if layout else []
    for item in value if isinstance(value, list | tuple) else ():
        yield from objects_in(item)


def rewrite(path, change):
    """Apply `change(document, arrays)` to a model file, and keep its checksums right."""
    with zipfile.ZipFile(path) as file:
        document = json.loads(file.read("model.json"))
        arrays = [np.load(file.open(name)) for name in file.namelist()[1:]]
    change(document, arrays)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("model.json", json.dumps(document))
        for number, array in enumerate(arrays):
            np.save(content := io.BytesIO(), array)
            file.writestr(f"arrays/{number}.npy", content.getvalue())


@pytest.mark.parametrize("old", OLD_FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_release_predict_as_they_did(old):
    found = samples.answers(old.stem, askey.load(old))
    for method, expected in json.loads(old.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-7, atol=1e-9)
        else:
            assert found[method].tolist() == expected


def test_a_round_trip_changes_no_prediction_and_no_attribute(models, round_trip):
    assert set(models) <= {old.stem for old in OLD_FILES}
    for name, model in models.items():
        loaded = round_trip(model)
        assert (type(loaded), repr(loaded)) == (type(model), repr(model))
        assert vars(loaded).keys() == vars(model).keys()
        found = samples.answers(name, loaded)
        for method, expected in samples.answers(name, model).items():
            np.testing.assert_array_equal(found[method], expected, strict=True, err_msg=name)


def test_the_format_knows_every_class_and_all_of_its_state(models):
    """If this fails, add the new state to `LAYOUTS`, and let files that lack it still load."""
    held = list(objects_in(models))
    public = [getattr(module, name) for module in (askey, K) for name in module.__all__]
    bases = {K.Kernel, K.Radial, K.OrthogonalPolynomial, K.Function}
    wanted = {c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)} - bases
    own = [layout for layout in LAYOUTS.values() if layout.cls.__module__.startswith("askey")]
    assert wanted | {layout.cls for layout in own} <= set(map(type, held))
    for layout in own:
        known = {*layout.parameter_names().values(), *layout.fitted.values(), *layout.rebuilt}
        for value in held:
            if type(value) is layout.cls and layout.cls.__name__ != "Basis":  # the rest is cache
                state = getattr(value, "_fields", None) or vars(value)
                assert set(state) <= known, layout.cls


@pytest.mark.parametrize("name", sorted(set(K.KERNEL_NAMES) - {"precomputed"}))
def test_kernels_alone(name, round_trip):
    kernel = K.resolve_kernel(name)
    assert repr(round_trip(kernel)) == repr(kernel)
    np.testing.assert_array_equal(round_trip(kernel.fit(X))(X, 2 * X), kernel(X, 2 * X))


@pytest.mark.parametrize("start", ["fit", "partial_fit", "sums"])
def test_a_stream_goes_on_after_loading(start, round_trip):
    model = askey.CoefficientRegressor(centers=8, half_life=50)
    model = samples.with_kept_sums() if start == "sums" else getattr(model, start)(X, y)
    loaded, more = round_trip(model), samples.rows(30, start=50) + 1
    for each in model, loaded:
        each.partial_fit(more, samples.amounts(more))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([1, 2**63], np.uint64),
        np.array([1, 2], np.float32),
        np.array(["01", "1"]),
        np.array(["NaN", "é\0"], object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_type(classes, round_trip):
    model = askey.SVC().fit(X, classes[(y > 0).to_numpy(int)])
    np.testing.assert_array_equal(round_trip(model).predict(X), model.predict(X), strict=True)


def test_tables_and_unusual_parameters_keep_their_types(round_trip):
    table = pd.DataFrame(
        {
            "text": ["a", None],
            "count": pd.array([1, None], "Int64"),
            "when": pd.to_datetime(["2024-01-31", None]),
            "grade": pd.Categorical(["b", "a"], ["b", "a"], ordered=True),
            7: [{"q": (np.float32(0.1), np.inf)}, range(3)],
        },
        pd.MultiIndex.from_tuples([("x", 1), ("y", 2)], names=["kernel", None]),
    )
    given = askey.CoefficientRegressor(
        centers=[table, table[7]], random_state=np.random.RandomState(3)
    )
    loaded = round_trip(given)
    pd.testing.assert_frame_equal(loaded.centers[0], table)
    pd.testing.assert_series_equal(loaded.centers[1], table[7])
    assert loaded.random_state.rand() == given.random_state.rand()


def test_a_search_keeps_its_results_and_can_run_again(models, round_trip):
    search = models["KernelSearchCV"]
    loaded = round_trip(search)
    for name, column in search.cv_results_.items():
        assert repr(loaded.cv_results_[name]) == repr(column)
    assert loaded.score(X, samples.labels(X)) == search.score(X, samples.labels(X))
    assert clone(loaded).fit(X, samples.labels(X)).best_index_ == search.best_index_


def test_splitters(round_trip):
    splitters = [
        model_selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),
        model_selection.TimeSeriesSplit(4, gap=2),
        model_selection.GroupShuffleSplit(2, test_size=0.3),
        model_selection.PredefinedSplit([0, 1, -1]),
        model_selection.LeaveOneOut(),
    ]
    for cv in splitters:
        assert repr(round_trip(askey.KernelSearchCV(askey.SVC(), {}, cv=cv)).cv) == repr(cv)


def test_a_model_of_tensors_loads_as_arrays(round_trip):
    rows = pytest.importorskip("torch").tensor(X.to_numpy())
    model = askey.CoefficientRegressor().fit(rows, y)
    np.testing.assert_allclose(round_trip(model).predict(X.to_numpy()), model.predict(rows))


class Cauchy(K.Radial):
    def profile(self, r):
        return 1 / (1 + r**2)


@pytest.mark.parametrize("kernel", [lambda A, B: A @ B.T, K.Linear() + Cauchy()])
def test_custom_code_is_refused_with_advice(kernel, path):
    with pytest.raises(ValueError, match=r"model\.kernel.*custom callable.*askey\.kernels"):
        askey.save(askey.SVR(kernel=kernel).fit(X, y), path)
    assert not list(path.parent.iterdir())


def test_a_failed_write_leaves_the_old_file_whole(models, path, monkeypatch):
    askey.save(models["SVC"], path)
    old = path.read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left.*model\.askey'"):
        askey.save(models["SVR"], path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], old)


@pytest.mark.skipif(os.name != "posix", reason="links and permission bits")
def test_saving_keeps_a_link_and_the_permissions(path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    askey.save(askey.SVC(C=3), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, askey.load(path).C) == (True, 0o600, 3)


def test_foreign_files(path):
    np.savez(arrays := io.BytesIO(), a=[1])
    for content in b"", b"x,y\n1,2\n", pickle.dumps(askey.SVC()), arrays.getvalue():
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="not an askey model file"):
            askey.load(path)


def test_truncated_files_and_flipped_bits(models, path):
    askey.save(model := models["OneClassSVM"], path)
    content = path.read_bytes()
    for at in range(4, len(content), 37):
        path.write_bytes(content[:at])
        with pytest.raises(ModelFileError, match="truncated or damaged"):
            askey.load(path)
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            loaded = askey.load(path)
        except ModelFileError:
            continue
        np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document, _: document.update(version=archive.FORMAT + 1), "newer askey.*Upgrade"),
        (lambda document, _: document["model"].update(type="os.getcwd"), "unknown type"),
        (lambda document, _: document["model"]["fitted"].update(predict=1), "unknown fields"),
        (lambda document, _: document["model"]["fitted"].pop("kernel"), "damaged"),
        (lambda document, _: document["model"]["fitted"].update(n_features_in=40), "damaged"),
        (lambda _, arrays: arrays.insert(0, np.array([{}])), "allow_pickle"),
    ],
)
def test_altered_descriptions(change, cause, models, path):
    askey.save(models["SVC"], path)
    rewrite(path, change)
    with pytest.raises(ModelFileError, match=cause):
        askey.load(path)


@pytest.mark.parametrize("limit", ["LARGEST_FILE", "LARGEST_DOCUMENT"])
def test_oversized_files(limit, models, path, monkeypatch):
    askey.save(models["SVC"], path)
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(ModelFileError, match="too large"):
        askey.load(path)
    with pytest.raises(ModelFileError, match="too large"):
        askey.save(models["SVC"], path)


@pytest.mark.parametrize("name", ["SVC", "NuSVR-sparse", "CoefficientRegressor", "AutoRegressor"])
def test_an_array_of_the_wrong_shape_is_refused_or_does_no_harm(name, models, path):
    expected, n_refused = samples.answers(name, models[name]), 0
    askey.save(models[name], path)
    content, n_arrays = path.read_bytes(), len(zipfile.ZipFile(path).namelist()) - 1
    for number in range(n_arrays):

        def shorten(_, arrays, number=number):
            arrays[number] = arrays[number][..., :-1]

        path.write_bytes(content)
        rewrite(path, shorten)
        try:
            loaded = askey.load(path)
        except ModelFileError:
            n_refused += 1
        else:
            np.testing.assert_equal(samples.answers(name, loaded), expected)
    assert n_refused > n_arrays / 2


@pytest.mark.parametrize(("part", "value"), [(3, -1), (3, 10**6), (4, 10**6)])
def test_sparse_indices_out_of_range(part, value, path):
    askey.save(askey.SVR().fit(sparse.csr_array(X), y), path)

    def spoil(document, arrays):
        arrays[document["model"]["fitted"]["support_vectors"]["parts"][part]["number"]][1] = value

    rewrite(path, spoil)
    with pytest.raises(ModelFileError, match="damaged"):
        askey.load(path)
