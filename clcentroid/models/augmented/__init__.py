"""Trees over data that a base classifier has added attributes to (Cresswell-Miley, 3.5)."""
