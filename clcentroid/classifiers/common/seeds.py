"""Seeds for the parts of a fit."""

import hashlib


def child_seed(seed: int, *identity: str | int) -> int:
    """A 63-bit seed that depends on the parent's seed and on what the child is, nothing else."""
    text = "/".join(map(str, (seed, *identity)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1
