"""The target SQL: one SELECT, with the model in tables of VALUES."""
