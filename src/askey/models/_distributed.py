"""Least squares on Dask collections, by summing each block's bounded statistics in a tree.

One pass surveys the rows, and one sums the same moments as a fit in memory. Only those sums, the
centres and a bounded sample of rows reach the caller's machine.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from ..arrays import Array, stack_rows
from ..kernels import Sample
from ..kernels.tiles import Basis
from ..solvers.least_squares.centers import CANDIDATES_PER_CENTER, spread_centers
from ..solvers.least_squares.moments import FoldedRows, Moments, pool_folds
from ..solvers.least_squares.sampling import (
    RowSample,
    fold_keys,
    lowest_distinct,
    merge_samples,
    row_hashes,
)
from ..solvers.least_squares.second_pass import SecondPass
from ._block_sample import BlockSample, Columns
from ._dask import aligned_blocks, reduced, shared
from ._least_squares import AUTO_CENTERS, LeastSquaresModel
from ._stream import sample_size
from ._training import Objective, Trained, center_gram, require_room, train_from_moments

_INPUT_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


class _Survey(NamedTuple):
    """What the first pass learns about some blocks."""

    lengths: dict[int, int]  # of the blocks that have rows of positive weight, by position
    attributes: dict[str, Any]  # that validating their rows sets on an estimator
    columns: Columns
    candidates: Array  # the distinct rows with the lowest hashes
    labels: np.ndarray  # every class, or a regressor's first target
    sample: RowSample


class _Blocks:
    """The work on one block (X, y, weights)."""

    def __init__(self, model: LeastSquaresModel, size: int, seed: int) -> None:
        self.model, self.size, self.seed = model, size, seed

    def survey(self, position: int, *block: Any) -> _Survey | None:
        X, _, weights = block
        if not X.shape[0] or (weights is not None and not np.any(weights)):
            return None
        model = clone(self.model)
        X, y, weights = model._validate_batch(*block, reset=True)
        kept = Sample.of(X, weights)
        rows = RowSample.of(X, y, weights, [self.seed, position])
        return _Survey(
            {position: len(kept.weights)},
            {name: vars(model)[name] for name in _INPUT_ATTRIBUTES if name in vars(model)},
            Columns.of(kept),
            self._candidates(kept.X),
            np.unique(y[weights > 0]) if is_classifier(model) else y[:1].copy(),
            rows.at_most(sample_size(X, self.size)),
        )

    def merge(self, surveys: list[_Survey | None]) -> _Survey | None:
        if not (found := [survey for survey in surveys if survey is not None]):
            return None
        lengths, attributes, columns, candidates, labels, samples = zip(*found, strict=True)
        return _Survey(
            {position: rows for part in lengths for position, rows in part.items()},
            attributes[0],
            Columns.merged(list(columns)),
            self._candidates(stack_rows(candidates)),
            np.unique(np.concatenate(labels)) if is_classifier(self.model) else labels[0],
            merge_samples(list(samples), min(sample_size(s.X, self.size) for s in samples)),
        )

    def sample(self, *block: Any) -> Sample:
        X, _, weights = clone(self.model)._validate_batch(*block, reset=True)
        return Sample.of(X, weights)

    def _candidates(self, X: Array) -> Array:
        return X[lowest_distinct(row_hashes(X, self.seed), CANDIDATES_PER_CENTER * self.size)]


def _block_moments(
    model: LeastSquaresModel, basis: Basis, seed: int, rotation: Array, *block: Any
) -> list[Moments]:
    X, y, weights = clone(model)._validate_batch(*block, reset=True)
    rows = FoldedRows(basis, X, weights, fold_keys(X, basis.Z, seed))
    return rows.moments(model._encoded(y), rotation)


def train_distributed(
    model: LeastSquaresModel, objective: Objective, X: Any, y: Any, sample_weight: Any
) -> Trained:
    """Sets the model's input attributes and classes, and returns what it should store."""
    count = model._center_count(AUTO_CENTERS)
    _refuse_what_needs_all_rows(model, objective, count)
    size = count or np.shape(model.centers)[0]
    require_room(X, size, exact=False)
    blocks = aligned_blocks(X, y, sample_weight)
    work = _Blocks(clone(model), size, objective.seed)
    survey_of, sample_of = shared(work.survey), shared(work.sample)
    survey = reduced(work.merge, [survey_of(at, *block) for at, block in enumerate(blocks)])
    if survey is None:
        raise ValueError("X has no rows of positive weight.")
    for name in _INPUT_ATTRIBUTES:
        model.__dict__.pop(name, None)
    model.__dict__.update(survey.attributes)
    model._learn_targets(survey.labels)

    blocks = [blocks[position] for position in survey.lengths]
    sample = survey.sample._replace(y=model._encoded(survey.sample.y))
    rows = BlockSample(
        sample.X,
        sample.weights,
        survey.attributes.get("feature_names_in_"),
        blocks=[sample_of(*block) for block in blocks],
        lengths=list(survey.lengths.values()),
        known=survey.columns,
    )
    kernel = model._new_kernel().fit_sample(rows)
    if count is None:
        Z = model._given_centers(sample.X)
    else:
        Z = spread_centers(kernel, survey.candidates, np.arange(survey.candidates.shape[0]), count)
    basis = Basis(kernel, Z)

    encoder = clone(model)  # spares sending an earlier fit along
    encoder._learn_targets(survey.labels)

    def moments(rotation: Array = None) -> list[Moments]:
        job = shared(partial(_block_moments, encoder, basis, objective.seed, rotation))
        return reduced(pool_folds, [job(*block) for block in blocks])

    metric = center_gram(objective, basis, None)
    trained = train_from_moments(objective, basis, moments(), sample, SecondPass(moments), metric)
    model._remember(trained, sample, sum(rows.lengths))
    return trained


def _refuse_what_needs_all_rows(model: LeastSquaresModel, objective: Objective, count: Any) -> None:
    settings = {
        'centers="all"': count == np.inf,
        'loss="huber"': objective.huber,
        "half_life": getattr(model, "half_life", None) is not None,
        "A precomputed kernel": model._is_precomputed(),
    }
    for setting, used in settings.items():
        if used:
            raise ValueError(f"{setting} needs the rows in memory, and X is a Dask collection.")
