"""Model files: a zip of one JSON document and NumPy arrays, which loads without running any code.

`archive` is the container, `values` turns Python values into JSON, `layouts` lists the classes
that may be stored and what is kept of each, and `restoring` checks and completes a loaded model.
"""

from .archive import ModelFileError, load, save

__all__ = ["ModelFileError", "load", "save"]
