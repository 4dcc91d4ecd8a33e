"""The bytes that a model's table and prototypes may take, and the candidates that fit them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clcentroid.classifiers.cooperative.training.hyperparameters import Hyperparameters, grown

CELL_BYTES = 2  # half precision
_TABLE_SHARE = 0.6  # of the room, the most that a view's coordinates may take in the table
_ADDITIVE_SHARE = 0.3


@dataclass(frozen=True)
class Room:
    bytes: int
    slots: int
    axes: int  # a view that starts on the axes has no more coordinates than these
    classes: int
    needs_additive_term: bool

    def taken_by(self, members: Sequence[Hyperparameters]) -> int:
        """The members of a blend share one additive term."""
        additive = self._additive_bytes * any(one.is_additive for one in members)
        return additive + sum(one.views * self._view_bytes(one) for one in members)

    def fitted(self, settings: Hyperparameters) -> Hyperparameters:
        """With fewer views, coordinates and prototypes, down to 1, 4 and one for each class."""
        if self.taken_by([settings]) <= self.bytes:
            return settings
        if self._additive_bytes > _ADDITIVE_SHARE * self.bytes and not self.needs_additive_term:
            settings = replace(settings, is_additive=False)
        left = self.bytes - self._additive_bytes * settings.is_additive
        views = min(max(left // self._view_bytes(settings), 1), settings.views)
        if views * self._view_bytes(settings) > left:
            per_coordinate = CELL_BYTES * max(self.slots / _TABLE_SHARE, self.slots + self.classes)
            left -= self._view_overhead
            rank = min(max(int(left / per_coordinate) // 4 * 4, 4), self._rank(settings))
            count = max(left // (CELL_BYTES * rank) - self.slots, self.classes)
            settings = replace(settings, rank=rank)
            if count < settings.prototypes:
                smaller = replace(settings, prototypes=count)
                settings = grown(settings, count) if settings.on_axes else smaller
        return replace(settings, views=views, view_dropout=settings.view_dropout * (views > 1))

    @property
    def _additive_bytes(self) -> int:
        return self.classes * (CELL_BYTES * self.slots + 2)

    @property
    def _view_overhead(self) -> int:
        """Its gain, and the number of each class's prototypes."""
        return 8 + 2 * self.classes

    def _view_bytes(self, settings: Hyperparameters) -> int:
        cells = self._rank(settings) * (self.slots + settings.prototypes)
        return CELL_BYTES * cells + self._view_overhead

    def _rank(self, settings: Hyperparameters) -> int:
        return min(settings.rank, -(-self.axes // 4) * 4) if settings.on_axes else settings.rank
