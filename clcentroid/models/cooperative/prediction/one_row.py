"""The quick way for a single row, which unlike an export also takes sparse attributes."""

from math import copysign, log2

from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.prediction.exporting import dense_scores, described, with_link
from clcentroid.models.cooperative.prediction.predictor import Predictor
from clcentroid.scoring.one_row import RowPredictor
from clcentroid.scoring.row_reader import Values


def row_predictor(predictor: Predictor, header: Instances) -> RowPredictor:
    model = predictor.model
    if (sparse := model.sparse) is None:
        return RowPredictor(described(predictor, header))
    pairs = zip(sparse.attributes.tolist(), sparse.units.tolist(), strict=True)
    lines = {
        attribute: (line, unit, header.attributes[attribute].is_nominal)
        for line, (attribute, unit) in enumerate(pairs, int(model.starts[-1]))
    }

    def sparse_lines(values: Values) -> dict[int, float]:
        """As `SparseInputs.entries`."""
        found = {}
        for attribute, value in values.items():
            if value and value == value and attribute in lines:
                line, unit, is_nominal = lines[attribute]
                if not (is_nominal and value < 0):
                    size = min(log2(1 + abs(value) / unit), sparse.LARGEST)
                    found[line] = copysign(size, value)
        return found

    return RowPredictor(with_link(predictor, header, dense_scores(model)), sparse_lines)
