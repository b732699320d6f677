"""Cases, folds, the one cross-validation, and the calibration of intervals."""
