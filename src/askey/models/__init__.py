"""scikit-learn estimators: validate, state the problem, call a solver, keep the result."""
