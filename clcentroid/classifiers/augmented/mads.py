"""SADS with a base model for every large enough subset of the rows."""

from clcentroid.classifiers.augmented.sads import Sads
from clcentroid.classifiers.augmented.subsets import Subset, find_subsets
from clcentroid.classifiers.contract import Option
from clcentroid.data.table.instances import Instances


class Mads(Sads):
    """C4.5, with one more attribute for each subset of rows that nominal values pick out."""

    min_subset = Option(30, "m: the fewest rows of a subset that gets a base model", minimum=2)
    max_conditions = Option(
        0, "the most nominal values that pick out a subset; 0: any number", minimum=0
    )
    max_models = Option(5000, "refuse to train if there are more subsets than this", minimum=1)

    def _subsets(self, data: Instances) -> list[Subset]:
        depth = self.max_conditions or data.num_attributes
        return find_subsets(data, self.min_subset, depth, self.max_models)
