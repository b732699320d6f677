"""From a file or frame to the numbers an estimator takes."""
