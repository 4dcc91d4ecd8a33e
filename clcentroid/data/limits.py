"""Limits on what is read, set above real use. docs/reference/data.md lists them."""

from clcentroid.errors import ClcentroidError
from clcentroid.memory import STREAMING_ADVICE, NotEnoughMemoryError, memory_limit, size_text

LINE_BYTES = 64 << 20
ATTRIBUTES = 200_000
NESTING = 16
CELLS = 1 << 31  # of the dense columns of a table in memory: 16 GiB

# Compressed text may expand freely up to this size, and beyond it only by this factor.
FREE_EXPANSION_BYTES = 64 << 20
EXPANSION = 500


def check_attributes(count: int, where: str = "") -> None:
    if count > ATTRIBUTES:
        raise ClcentroidError(
            f"{where}there are more than {ATTRIBUTES:,} attributes, which is the limit"
        )


def check_cells(rows: int, attributes: int, source: str) -> None:
    if rows * attributes > CELLS:
        raise ClcentroidError(
            f"{source}: {rows:,} rows of {attributes:,} attributes are over the limit of "
            f"{CELLS:,} values in memory; {STREAMING_ADVICE}"
        )


def check_memory(needed: float, work: str, remedy: str) -> None:
    """Refuse `work` that takes about `needed` bytes, unless the machine has them."""
    if needed > memory_limit():
        raise NotEnoughMemoryError(
            f"{work} would take about {size_text(needed)} of memory, "
            f"and there is only {size_text(memory_limit())}; {remedy}"
        )
