"""Follow each column of a data frame from its reader to its writer. `traces.py` has the model."""
