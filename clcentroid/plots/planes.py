"""Two-dimensional views of a table: where a row lies, and which row a point stands for."""

from collections.abc import Sequence

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.sparse_columns import as_matrix
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_table
from clcentroid.scoring.encoding import Encoder

_DAY = 86_400_000  # matplotlib counts days from 1970, and we milliseconds
_MAIN_AXES = 60  # among which the classes' directions are sought
_SHRINKAGE = 0.02  # added to each axis's variance, or a faint one could separate rows by chance


class Plane:
    """What the two axes leave open gets the value that is typical there, by a linear fit."""

    axes: list[Attribute]

    def __init__(self, rows: Instances) -> None:
        self._header = rows.header()
        self._encoder = Encoder.fit(rows)
        self.width = len(self._encoder.means)

    def locate(self, rows: Instances) -> Floats:
        """Rows × 2; NaN where a row has no place."""
        raise NotImplementedError

    def rows_at(self, points: Floats) -> Instances:
        raise NotImplementedError


class AttributePlane(Plane):
    """The axes are one or two attributes. Labels lie at 0, 1, 2..."""

    def __init__(self, rows: Instances, indices: Sequence[int]) -> None:
        super().__init__(rows)
        self._indices = indices
        self.axes = [rows.attributes[index] for index in indices]
        self._units = [_DAY if attribute.type == "date" else 1 for attribute in self.axes]
        self._is_shown = np.isin(self._encoder.attributes, indices)
        centred = self._encoder.encode(rows) - self._encoder.means
        self._slopes = np.linalg.lstsq(centred[:, self._is_shown], centred, rcond=1e-9)[0]

    def locate(self, rows: Instances) -> Floats:
        points = np.zeros((len(rows), 2))
        for axis, index in enumerate(self._indices):
            points[:, axis] = rows.values(index) / self._units[axis]
        return points

    def rows_at(self, points: Floats) -> Instances:
        shown: dict[int, Column] = {}
        for axis, (index, attribute) in enumerate(zip(self._indices, self.axes, strict=True)):
            shown[index] = points[:, axis] * self._units[axis]
            if attribute.is_nominal:
                shown[index] = shown[index].round().clip(0, attribute.num_values - 1).astype(int)
        means = np.broadcast_to(self._encoder.means, (len(points), self.width))
        centred = self._encoder.encode(self._encoder.decode(means, self._header, shown)) - means
        typical = self._encoder.means + centred[:, self._is_shown] @ self._slopes
        return self._encoder.decode(typical, self._header, shown)


class Projection(Plane):
    """The axes are the two directions that best separate `classes`: Fisher's discriminants, and
    where those are too few, the directions of greatest remaining spread.
    """

    def __init__(self, rows: Instances, classes: Ints) -> None:
        super().__init__(rows)
        self.axes = [Attribute("projection 1"), Attribute("projection 2")]
        centred = self._encoder.encode(rows) - self._encoder.means
        # A rare label's 0/1 column would swamp the others if it were standardised too.
        spreads = np.where(self._encoder.labels < 0, centred.std(axis=0), 0.5)
        self._directions = _directions(centred / spreads, classes) / spreads[:, None]
        self._slopes = np.linalg.lstsq(centred @ self._directions, centred, rcond=1e-9)[0]

    def locate(self, rows: Instances) -> Floats:
        points: Floats = (self._encoder.encode(rows) - self._encoder.means) @ self._directions
        return points

    def rows_at(self, points: Floats) -> Instances:
        typical = self._encoder.means + points @ self._slopes
        return self._encoder.decode(typical, self._header, {})


class SparsePlane(Plane):
    """A plane through the attributes `kept`, on which all others are 0."""

    def __init__(self, plane: Plane, header: Instances, kept: Sequence[int]) -> None:
        self._plane, self._header, self._kept = plane, header, kept
        self.axes, self.width = plane.axes, plane.width

    def locate(self, rows: Instances) -> Floats:
        return self._plane.locate(rows.select(self._kept))

    def rows_at(self, points: Floats) -> Instances:
        attributes = self._header.attributes
        dense = dict(zip(self._kept, self._plane.rows_at(points).columns, strict=True))
        zeros = as_matrix((len(points), len(attributes) - len(dense)))
        return sparse_table(attributes, dense, zeros, class_index=self._header.class_index)


def _directions(centred: Floats, classes: Ints) -> Floats:
    """Coordinates × 2, along which the rows have a spread of 1; zeros where there is no more."""
    directions = np.zeros((centred.shape[1], 2))
    if not centred.size:
        return directions
    _, spreads, main = np.linalg.svd(centred / np.sqrt(len(centred)), full_matrices=False)
    count = min(np.count_nonzero(spreads > 1e-6 * spreads[0]), _MAIN_AXES)
    variances = spreads[:count] ** 2
    scales = 1 / np.sqrt(variances + _SHRINKAGE * variances.mean())
    whitening = main[:count].T * scales

    members = np.equal.outer(np.unique(classes), classes)
    sums = members @ (centred @ whitening) / np.sqrt(members.sum(axis=1) * len(classes))[:, None]
    # The small second term orders the directions in which the classes' means do not differ.
    merit = sums.T @ sums + 1e-6 * np.diag(variances / variances[0])
    best = whitening @ np.linalg.eigh(merit).eigenvectors[:, :-3:-1]
    signs = np.sign(best[np.abs(best).argmax(axis=0), range(best.shape[1])])  # LAPACKs differ
    directions[:, : best.shape[1]] = best * signs / (centred @ best).std(axis=0)
    return directions
