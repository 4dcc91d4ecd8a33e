"""The losses of a predicted number, and its exposure, for training and for evaluation."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Mask
from clcentroid.data.columns.attribute import as_floats
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import with_column
from clcentroid.errors import ClcentroidError, quoted


class Loss(NamedTuple):
    """The absolute loss is the quantile 0.5. Poisson and gamma are Tweedie's powers 1 and 2."""

    family: str  # squared, quantile, or tweedie, which has a log link
    parameter: float = 0.0  # the quantile's level, or the power

    def of(self, actual: Floats, predicted: Floats) -> Floats:
        """Each row's squared error, pinball loss or deviance."""
        if self.family != "tweedie":
            errors = actual - predicted
            return errors * (errors if self.family == "squared" else self.parameter - (errors < 0))
        power, means = self.parameter, np.maximum(predicted, 1e-100)
        ratios = actual / means
        if power in (1, 2):
            gaps = ratios - 1 - ratios ** (2 - power) * np.log(np.where(ratios > 0, ratios, 1))
            halves = gaps if power == 2 else -gaps
        else:
            halves = ((ratios ** (2 - power) - 1) / (2 - power) - ratios + 1) / (1 - power)
        return np.asarray(2 * halves * means ** (2 - power))

    def working(self, actual: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Newton's step for each prediction, and a factor on its row's weight. With these, any loss
        is locally the squared one or, under a log link, Poisson's.
        """
        errors, level = actual - predicted, self.parameter
        if self.family == "quantile":  # whose curvature is the density of the errors there
            reach = min(level, 1 - level) / 3
            spread = np.ptp(np.quantile(errors, [level - reach, level + reach])) / 2 / reach
            errors = (level - (errors < 0)) * spread
        return errors, predicted ** (1 - self.parameter if self.family == "tweedie" else 0)


POISSON = Loss("tweedie", 1.0)


def exposures(data: Instances, exposure: int | None) -> Floats:
    """The attribute with this index, or else ones."""
    return np.ones(len(data)) if exposure is None else as_floats(data.columns[exposure])


def as_rates(data: Instances, exposure: int | None) -> Instances:
    """The class per unit of exposure, which multiplies the weights."""
    if exposure is None:
        return data
    sizes = exposures(data, exposure)
    rates = with_column(data, data.index_of(data.class_attribute.name), data.classes / sizes)
    return rates._with_rows(rates.columns, data.weights * sizes)


def check_amounts(data: Instances, loss: Loss, exposure: str, before: int = 0) -> None:
    """Of the exposure and the class, those that `data` has. Its rows follow `before` others."""

    def refuse(index: int, is_wrong: Mask, rule: str) -> None:
        if is_wrong.any():
            value = data.columns[index][row := is_wrong.argmax()]
            raise ClcentroidError(
                f"{data.source}: {rule}, but {quoted(data.attributes[index].name)} is "
                f"{'missing' if np.isnan(value) else f'{value:g}'} in row {before + row + 1}"
            )

    if exposure and exposure in data.attribute_names():
        if (kind := data.attributes[index := data.index_of(exposure)].type) != "numeric":
            raise ClcentroidError(f"the exposure {quoted(exposure)} is {kind}, and not a number")
        sizes = exposures(data, index)
        refuse(index, ~(sizes > 0) | np.isinf(sizes), "an exposure must be a number above 0")
    if loss.family == "tweedie" and data.class_index is not None:
        rule = "the loss gamma needs amounts above 0 (tweedie takes 0 too)"
        refuse(data.class_index, data.classes < 0, "this loss is for amounts of 0 or more")
        refuse(data.class_index, (data.classes == 0) & (loss.parameter == 2), rule)
