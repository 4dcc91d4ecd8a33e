"""Other people's classifiers, on the same tables."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from clcentroid import Instances


def one_hot(data: Instances) -> np.ndarray:
    """Numbers as they are, and a 0/1 column per label; all 0 where the label is missing."""
    blocks = []
    for index in data.predictors:
        attribute, column = data.attributes[index], data.columns[index][:, None]
        blocks.append(column if attribute.is_numeric else column == np.arange(attribute.num_values))
    return np.hstack(blocks).astype(np.float32)


def standardised(train: Instances, test: Instances) -> tuple[np.ndarray, np.ndarray]:
    """`one_hot`, with the numeric columns in standard deviations of the training rows."""
    known, other = one_hot(train).astype(np.float64), one_hot(test).astype(np.float64)
    is_label = np.isin(known, (0, 1)).all(axis=0)
    means, spreads = np.nanmean(known, axis=0), np.where(is_label, 1, np.nanstd(known, axis=0))
    spreads[spreads == 0] = 1
    return np.nan_to_num((known - means) / spreads), np.nan_to_num((other - means) / spreads)


def forest(seed: int) -> Any:
    """scikit-learn's defaults, on every core."""
    return RandomForestClassifier(random_state=seed, n_jobs=-1)
