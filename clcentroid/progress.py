"""Progress bars, on standard error."""

from typing import NoReturn

from tqdm import tqdm


def progress_bar(shown: bool, title: str, unit: str, total: int | None = None) -> "tqdm[NoReturn]":
    """A bar that removes itself when closed, and does nothing unless `shown`."""
    return tqdm(desc=title, unit=unit, total=total, disable=not shown, leave=False)
