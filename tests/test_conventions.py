from sklearn.utils.estimator_checks import parametrize_with_checks

import shoal

ESTIMATORS = [
    shoal.MLPRegressor(max_iter=12, effort="quick", n_jobs=1),
    shoal.MLPClassifier(max_iter=12, effort="quick", n_jobs=1),
    shoal.MLPRegressor((4,)),
    shoal.MLPClassifier((4,)),
    shoal.MLPOrdinal((3,)),
    shoal.Perceptron(),
    shoal.Adaline(),
    shoal.RewardNetwork(max_iter=20),
    *(shoal.RBFRegressor(), shoal.RBFClassifier(), shoal.RBFClassifier("dda"), shoal.GRNN(), shoal.PNN()),
    *(shoal.KANRegressor(max_iter=3, n_jobs=1), shoal.KANClassifier(max_iter=3, n_jobs=1)),
    *(shoal.CMAC(), shoal.Counterpropagation(), shoal.LVQ()),
    *(shoal.SOM(), shoal.SOM(trainer="online", max_iter=2), shoal.CompetitiveNetwork(max_iter=20)),
    *(shoal.HebbianPCA(max_iter=5), shoal.ICA(max_iter=20), shoal.ART(), shoal.ARTMAP()),
    *(shoal.Hopfield(), shoal.AssociativeMemory(), shoal.BoltzmannMachine(max_iter=5)),
    shoal.TableEncoder(),
]


def expected_failures(estimator):
    if isinstance(estimator, shoal.Perceptron | shoal.Adaline | shoal.RewardNetwork):
        return {"check_sample_weight_equivalence_on_dense_data": "one step of weight 2 is not two steps of weight 1"}
    if isinstance(estimator, shoal.MLPOrdinal):
        return {"check_classifiers_classes": "labels that are words have no order unless `levels` gives one"}
    if isinstance(estimator, shoal.Hopfield | shoal.AssociativeMemory):
        return {"check_estimators_nan_inf": "NaN marks an unknown entry of a cue"}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
