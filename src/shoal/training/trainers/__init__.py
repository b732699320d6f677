"""Methods that minimize an objective."""
