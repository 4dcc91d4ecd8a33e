"""The PSBML paper's experiments."""
