"""A two-dimensional slice through a table: where a row lies, and which row a point stands for."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.scoring.encoding import Encoder

_DAY = 86_400_000  # matplotlib counts days from 1970, and we milliseconds
_MAIN_AXES = 60  # among which the classes' directions are sought
_SHRINKAGE = 0.02  # added to each axis's variance, or a faint one could separate rows by chance
_SLICES = 10  # of a numeric class, which a projection separates as if they were classes


class Plane:
    """Its axes are one or two `chosen` attributes, whose labels lie at 0, 1, 2..., or else a
    projection. What the axes leave open gets the value that is typical there, by a linear fit.
    """

    def __init__(self, rows: Instances, chosen: list[int], predicted: Column) -> None:
        if not chosen and len(rows.predictors) <= 2:
            chosen = rows.predictors
        _check_axes(rows, chosen)
        self._header, self._chosen, self._encoder = rows.header(), chosen, Encoder.fit(rows)
        centred = self._centred(rows)
        self.width = centred.shape[1]
        if chosen:
            self.axes = [rows.attributes[index] for index in chosen]
            self._is_shown = np.isin(self._encoder.attributes, chosen)
            shown = centred[:, self._is_shown]
        else:
            self.axes = [Attribute("projection 1"), Attribute("projection 2")]
            # A rare label's 0/1 column would swamp the others if it were standardised too.
            spreads = np.where(self._encoder.labels < 0, centred.std(axis=0), 0.5)
            classes = np.where(is_missing(rows.classes), predicted, rows.classes)
            if rows.class_attribute.is_numeric:  # sliced inverse regression
                classes = np.searchsorted(np.sort(classes), classes) * _SLICES // len(classes)
            self._directions = _discriminants(centred / spreads, classes) / spreads[:, None]
            shown = centred @ self._directions
        self._units = [_DAY if attribute.type == "date" else 1 for attribute in self.axes]
        self._slopes = np.linalg.lstsq(shown, centred, rcond=1e-9)[0]

    def locate(self, rows: Instances) -> Floats:
        """Rows × 2; NaN where a row has no place."""
        if not self._chosen:
            return np.asarray(self._centred(rows) @ self._directions)
        points = np.zeros((len(rows), 2))
        for axis, index in enumerate(self._chosen):
            points[:, axis] = rows.values(index) / self._units[axis]
        return points

    def rows_at(self, points: Floats) -> Instances:
        means, given = self._encoder.means, {}
        for axis, index in enumerate(self._chosen):
            given[index] = points[:, axis] * self._units[axis]
            if self.axes[axis].is_nominal:
                given[index] = given[index].round().clip(0, self.axes[axis].num_values - 1)
                given[index] = given[index].astype(int)
        if given:  # as the linear fit takes them: encoded
            blank = np.broadcast_to(means, (len(points), self.width))
            rows = self._encoder.decode(blank, self._header, given)
            points = self._centred(rows)[:, self._is_shown]
        return self._encoder.decode(means + points @ self._slopes, self._header, given)

    def _centred(self, rows: Instances) -> Floats:
        return self._encoder.encode(rows) - self._encoder.means


def _check_axes(rows: Instances, chosen: list[int]) -> None:
    if len(chosen) > 2:
        raise ClcentroidError(f"regions has two axes, so it cannot show {len(chosen)} attributes")
    for index in chosen:
        if np.isnan(rows.values(index)).all():
            name = quoted(rows.attributes[index].name)
            raise ClcentroidError(f"{rows.source}: attribute {name} has no values to plot")


def _discriminants(centred: Floats, classes: Column) -> Floats:
    """Coordinates × 2: Fisher's discriminants and, where those are too few, the directions of
    greatest remaining spread. The rows' spread along each is 1; it is zeros if there is no more.
    """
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
