"""The classifiers as scikit-learn estimators. A plugin subclasses `Estimator` or `Regressor`."""

from clcentroid.errors import needs_extra

with needs_extra("sklearn", "clcentroid.sklearn"):
    from clcentroid.sklearn.estimator import Estimator, Regressor

__all__ = [
    "CooperativeClassifier",
    "CooperativeRegressor",
    "Estimator",
    "J48Classifier",
    "MadsClassifier",
    "NaiveBayesClassifier",
    "PsbmlClassifier",
    "Regressor",
    "SadsClassifier",
    "SingleCentroidClassifier",
    "StepwiseClassifier",
    "SvmClassifier",
]


class CooperativeClassifier(Estimator, classifier="cooperative"): ...


class CooperativeRegressor(Regressor, classifier="cooperative"): ...


class SingleCentroidClassifier(Estimator, classifier="single"): ...


class StepwiseClassifier(Estimator, classifier="stepwise"): ...


class J48Classifier(Estimator, classifier="j48"): ...


class SadsClassifier(Estimator, classifier="sads"): ...


class MadsClassifier(Estimator, classifier="mads"): ...


class NaiveBayesClassifier(Estimator, classifier="naive-bayes"): ...


class SvmClassifier(Estimator, classifier="svm"): ...


class PsbmlClassifier(Estimator, classifier="psbml"): ...
