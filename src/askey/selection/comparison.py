"""The result of `compare`: means and paired differences, with intervals for overlapping folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every score comes from rows that took no part in fitting or tuning.

    Folds share training rows, so their scores are correlated. The variance of a mean over J folds
    is taken as (1 / J + test_ratio) times theirs (Nadeau and Bengio, 2003).
    """

    folds: pd.DataFrame  # kernel, split, score, params, seconds
    metric: str
    baseline: float  # the score of the commonest class, or of the mean
    test_ratio: float  # test rows over training rows
    confidence: float = 0.95

    @property
    def reference(self) -> str:
        """The kernel that was listed first."""
        return str(self.folds["kernel"].iloc[0])

    @property
    def summary(self) -> pd.DataFrame:
        """By kernel, best first: the score and its interval, then `differences()`."""
        mean, margin, _ = self._estimate(self._scores)
        table = pd.DataFrame({"score": mean, "low": mean - margin, "high": mean + margin})
        return table.join(self.differences()).sort_values("score", ascending=False, kind="stable")

    def differences(self, reference: str | None = None) -> pd.DataFrame:
        """Each kernel's score less the reference's on the same folds, and a two-sided test of it.

        `p_holm` allows for having tested all the kernels.
        """
        scores, reference = self._scores, reference or self.reference
        if reference not in scores:
            raise ValueError(f"{reference!r} is not among the kernels {list(scores)}.")
        mean, margin, p_value = self._estimate(scores.sub(scores[reference], axis=0))
        p_value[reference] = np.nan
        ranked = p_value.dropna().sort_values()
        return pd.DataFrame(
            {
                "difference": mean,
                "difference_low": mean - margin,
                "difference_high": mean + margin,
                "p_value": p_value,
                "p_holm": (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1),
            },
            index=mean.index,
        )

    @property
    def _scores(self) -> pd.DataFrame:
        table = self.folds.pivot(index="split", columns="kernel", values="score")
        return table[self.folds["kernel"].unique()]

    def _estimate(self, values: pd.DataFrame) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Each column's mean, the half width of its interval, and the p-value of a mean of zero."""
        mean, student = values.mean(skipna=False), stats.t(len(values) - 1)
        error = np.sqrt(values.var(skipna=False) * (1 / len(values) + self.test_ratio))
        p_value = 2 * (mean.abs() / error).where(mean != 0, 0).map(student.sf)
        return mean, error * student.ppf((1 + self.confidence) / 2), p_value

    def __repr__(self) -> str:
        return (
            f"{self.metric} on {len(self._scores)} held-out folds, with {self.confidence:.0%} "
            f"intervals and differences from {self.reference} (baseline {self.baseline:.4g})\n"
            + self.summary.to_string(float_format="{:.4g}".format, na_rep="")
        )
