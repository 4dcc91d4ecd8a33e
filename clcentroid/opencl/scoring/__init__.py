"""The scoring engine, for large batches of predictions."""
