"""Read the files that people have as features and targets.

`read_training` works out what a file holds and records it in a `Schema`. `read_matching` reads
another file as that schema says. Both return a `Dataset` or raise a one-line `TableError`.
`model.TableModel` joins a schema to a fitted estimator.

A file goes from bytes (`source`) through its reader (`formats`) and the search for its header
(`grid`, `layout`, `margins`) to a `Table`. `columns`, `features` and `targets` give it a meaning.
"""

from .dataset import Dataset
from .matching import read_matching
from .options import ReadOptions
from .schema import Column, Schema
from .training import read_training
from .wording import TableError

__all__ = [
    "Column",
    "Dataset",
    "ReadOptions",
    "Schema",
    "TableError",
    "read_matching",
    "read_training",
]
