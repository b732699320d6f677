"""The parameters and attributes that mean the same in several families, for `docstrings.documented`.

Parameters
----------
scale : bool
    Whether to standardize the inputs first, so that their units do not matter.
n_jobs : int or None
    How many cores to use. None and -1 are all of them. The result does not depend on it.
verbose : bool
    Whether to print progress to standard error.
random_state : int, Generator or None
    The seed of every random choice. None draws a new one each time.

Attributes
----------
n_features_in_ : int
    The number of inputs.
feature_names_in_ : array of str
    Only after a fit to a frame: the names of its columns.
history_ : dict of arrays
    The learning curve: "loss" has a value for each epoch.
n_iter_ : int
    The steps or epochs that training took.
stop_reason_ : str
    Why training stopped, such as "converged", "max_iter" or "interrupted".
"""
