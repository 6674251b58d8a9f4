"""Both papers' methods on two real tables that scikit-learn bundles."""

import time

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import KFold, cross_val_score

import askey
from askey import kernels as K


def show(name, model, X, y):
    model.fit(X, y)  # the first fit after installing compiles, which is not what we time
    start = time.perf_counter()
    scores = cross_val_score(model, X, y, cv=KFold(5, shuffle=True, random_state=0))
    seconds = time.perf_counter() - start
    print(f"  {name:<38}{scores.mean():.3f} +/- {scores.std():.3f}   {seconds:.2f} s", flush=True)


print("Breast cancer (Wisconsin), unscaled: 5-fold accuracy", flush=True)
X, y = load_breast_cancer(return_X_y=True)
for family in (1, 2):
    for envelope in ("gaussian", "triangular"):
        kernel = K.AskeyWilson(family=family, envelope=envelope)
        show(f"SVC, Askey-Wilson {family}, {envelope}", askey.SVC(kernel=kernel, C=10), X, y)

print("Diabetes, CoefficientRegressor with lam by leave-one-out: 5-fold R2")
X, y = load_diabetes(return_X_y=True)
indefinite = K.Gaussian() - 0.5 * K.Sigmoid()
show("Gaussian", askey.CoefficientRegressor(), X, y)
show("Gaussian - 0.5 Sigmoid", askey.CoefficientRegressor(kernel=indefinite), X, y)
print(askey.inspect_kernel(indefinite, X))
