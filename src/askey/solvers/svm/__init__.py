"""The one dual solver, and each support vector machine as a problem for it."""
