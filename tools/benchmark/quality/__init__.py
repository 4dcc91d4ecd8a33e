"""How well the models predict, beside their peers."""
