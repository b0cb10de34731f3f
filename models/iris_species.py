"""Gaussian Naive Bayes on Fisher's (1936) irises, which ship with scikit-learn."""

from sklearn.datasets import load_iris

import bayesppl as bp


def build():
    iris = load_iris(as_frame=True)
    return bp.GaussianNB().fit(iris.data, iris.target_names[iris.target])
