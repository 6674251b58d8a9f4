"""The Auto estimators' record of a search, as a table."""

import numpy as np
import pandas as pd

from .families import Candidate, describe
from .race import Heat


def leaderboard(heats: list[Heat], weights: dict[Candidate, float]) -> pd.DataFrame:
    """A row for each candidate, from the last heat that it ran in.

    Those that got furthest come first, and then the best. Scores compare only where `rows` and
    `folds` are equal.
    """
    study = heats[0].study
    latest = {
        candidate: entry
        for heat in heats
        for candidate, entry in heat.entries.items()
        if entry.folds or entry.error
    }
    records = []
    for entry in sorted(latest.values(), key=lambda e: (-e.rows, -e.folds, e.loss)):
        candidate, view = entry.candidate, entry.candidate.view
        family = study.families[candidate.family]
        parameters = describe(candidate, family)
        records.append(
            {
                "kernel": family.name,
                "parameters": ", ".join(f"{k}={value:.3g}" for k, value in parameters.items()),
                "model": candidate.learner,
                "scaling": view.scaling,
                "metric": f"{view.metric} x{view.rounds}" if view.rounds else view.metric,
                "dropped": ", ".join(map(str, dict.fromkeys(study.names[list(view.dropped)]))),
                "rows": entry.rows,
                "folds": entry.folds,
                "loss": entry.loss if entry.folds else np.nan,
                "selection_score": entry.score,
                "weight": weights.get(candidate, 0.0),
                "error": entry.error or "",
            }
        )
    return pd.DataFrame(records)
