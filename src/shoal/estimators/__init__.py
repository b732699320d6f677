"""scikit-learn fronts for the models that learn a target from a table's rows."""
