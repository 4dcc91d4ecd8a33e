"""Cresswell-Miley's experiments, with the published figures beside ours."""
