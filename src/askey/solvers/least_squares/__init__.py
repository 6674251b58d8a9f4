"""Least squares on a kernel: exact, on centres and streamed, with its penalty and intervals."""
