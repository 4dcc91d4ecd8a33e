"""How the memory that the user allows is shared out."""

from dataclasses import dataclass

from clcentroid.errors import ClcentroidError, log
from clcentroid.memory import memory_limit, size_in_bytes, size_text

OWN_BYTES = 384 << 20  # the interpreter, its libraries and the OpenCL driver
LEAST_BYTES = 512 << 20
MOST_BLOCK_ROWS = 100_000
_COPIES = 8  # training takes up to so many times the size of its table


@dataclass(frozen=True)
class Budget:
    """It does not go by what is free, so that the same size gives the same model."""

    total: int

    @staticmethod
    def of(memory: str | int) -> "Budget":
        if (total := size_in_bytes(memory)) < LEAST_BYTES:
            raise ClcentroidError(
                f"memory must be at least {size_text(LEAST_BYTES)}, not {size_text(total)}, as the "
                f"program itself takes up to {size_text(OWN_BYTES)}; give a size such as 1G"
            )
        if total > (limit := max(memory_limit(), LEAST_BYTES)):
            log.warning("there is only %s of memory, so training keeps to that", size_text(limit))
        return Budget(min(total, limit))

    @property
    def table_bytes(self) -> int:
        """The most that a table may take to be trained on at once."""
        return (self.total - OWN_BYTES) // _COPIES

    def block_rows(self, attributes: int) -> int:
        return max(min(self.table_bytes // (8 * (attributes + 1)), MOST_BLOCK_ROWS), 1)
