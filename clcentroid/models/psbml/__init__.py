"""Parallel spatial boosting (Kamath, Kaers, Shehu and De Jong)."""
