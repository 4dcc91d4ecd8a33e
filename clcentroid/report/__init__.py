"""A model as one HTML page that a manager can read. It holds no script, and loads nothing."""

from clcentroid.errors import needs_extra

with needs_extra("plot", "a report"):
    import jinja2 as _jinja2  # noqa: F401

from clcentroid.report.page import html, save

__all__ = ["html", "save"]
