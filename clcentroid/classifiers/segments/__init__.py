"""A prototype model as segments of its training rows, for `show`, the plots and the report."""
