"""A tree that may ask base classifiers for their opinions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.augmented.subsets import Conditions, Subset
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.composite import BaseOption, Composite
from clcentroid.classifiers.contract.options import Option
from clcentroid.classifiers.contract.seeds import child_seed
from clcentroid.classifiers.persistence.state import State
from clcentroid.classifiers.trees.j48 import J48
from clcentroid.classifiers.trees.tree import LEAF
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_folds
from clcentroid.errors import ClcentroidError


class Sads(Composite, J48):
    """C4.5, with one more attribute: what a base classifier predicts from the numeric ones."""

    base = BaseOption("stepwise", "the classifier that sees the numeric attributes")
    cross_fit = Option(
        0, "grow the tree on out-of-fold predictions from this many folds; 0: off", minimum=0
    )

    _experts: list[Classifier]  # one for each added attribute that the tree tests
    _conditions: list[Conditions]  # which rows each was trained on

    def _subsets(self, data: Instances) -> list[Subset]:
        return [Subset((), np.arange(len(data)))]

    def _check_options(self) -> None:
        super()._check_options()
        if self.cross_fit == 1:
            raise ClcentroidError("option cross_fit needs at least 2 folds, or 0 for none")

    def _fit(self, data: Instances) -> None:
        counting = np.flatnonzero((data.classes >= 0) & (data.weights > 0))
        numeric = _numeric_part(data)
        subsets = self._subsets(data[counting]) if numeric.predictors else []
        subsets = [subset._replace(rows=counting[subset.rows]) for subset in subsets]
        if self.cross_fit:
            experts, opinions = [], self._cross_fitted(numeric, subsets)
        else:
            experts = self._train(numeric, subsets)
            opinions = [expert.classify_instances(numeric) for expert in experts]
        self._conditions = [subset.conditions for subset in subsets]
        super()._fit(self._augmented(data, opinions))

        used = self._keep_used_attributes()
        self._conditions = [self._conditions[index] for index in used]
        if self.cross_fit:
            self._experts = self._train(numeric, [subsets[index] for index in used])
        else:
            self._experts = [experts[index] for index in used]

    def _train(
        self, numeric: Instances, subsets: Sequence[Subset], *identity: str | int
    ) -> list[Classifier]:
        if not subsets:
            return []
        seeds = [
            child_seed(self.seed, "subset", *np.ravel(s.conditions).tolist(), *identity)
            for s in subsets
        ]
        return self._new_base().build_many(numeric, [subset.rows for subset in subsets], seeds)

    def _cross_fitted(self, numeric: Instances, subsets: Sequence[Subset]) -> list[Column]:
        """Each row's prediction by a model that was not trained on it; missing if there is none."""
        folds = stratified_folds(numeric.classes, self.cross_fit, child_seed(self.seed, "folds"))
        opinions = [missing_column(numeric.class_attribute, len(numeric)) for _ in subsets]
        for fold in np.unique(folds).tolist():
            held_out: Ints = np.flatnonzero(folds == fold)
            rests = [
                subset._replace(rows=subset.rows[folds[subset.rows] != fold]) for subset in subsets
            ]
            able = [index for index, rest in enumerate(rests) if len(rest.rows)]
            experts = self._train(numeric, [rests[index] for index in able], "fold", fold)
            for index, expert in zip(able, experts, strict=True):
                opinions[index][held_out] = expert.classify_instances(numeric[held_out])
        return opinions

    def _keep_used_attributes(self) -> list[int]:
        """Renumber the added attributes that the tree tests, and return their old numbers."""
        tree, original = self._tree, self.header.num_attributes
        is_added = (tree.tests != LEAF) & (tree.attributes >= original)
        used, numbers = np.unique(tree.attributes[is_added] - original, return_inverse=True)
        tree.attributes[is_added] = original + numbers
        return list(used.tolist())

    def _augmented(self, data: Instances, opinions: Sequence[Column]) -> Instances:
        return data.with_columns(
            self._tree_attributes(), [*data.columns, *opinions], data.class_index
        )

    def _tree_attributes(self) -> Sequence[Attribute]:
        attributes, taken = list(self.header.attributes), set(self.header.attribute_names())
        for conditions in self._conditions:
            parts = [
                f"{attributes[i].name}={attributes[i].values[label]}" for i, label in conditions
            ]
            name = f"{self.base.name}[{', '.join(parts) or 'all rows'}]"
            while name in taken:
                name += "'"
            taken.add(name)
            attributes.append(replace(self.header.class_attribute, name=name))
        return attributes

    def _distributions(self, data: Instances) -> Floats:
        opinions = [expert.classify_instances(data) for expert in self._experts]
        return super()._distributions(self._augmented(data, opinions))

    def _measures(self) -> dict[str, float]:
        return super()._measures() | {"base_models": len(self._experts)}

    def _describe(self) -> str:
        base = self.base.name
        note = "The tree tests no added attribute."
        if self._experts:
            note = f"{base}[ROWS] is what {base}, trained on those rows' numbers, predicts."
        added = self._tree_attributes()[self.header.num_attributes :]
        models = [
            f"{attribute.name}:\n\n{expert}"
            for attribute, expert in zip(added, self._experts, strict=True)
        ]
        return "\n".join(
            [f"{self.name.upper()} over {base}\n{note}\n", super()._describe(), *models]
        )

    def _get_state(self) -> State:
        state = super()._get_state()
        state.values["conditions"] = self._conditions
        state.children = {str(number): expert for number, expert in enumerate(self._experts)}
        return state

    def _set_state(self, state: State) -> None:
        self._conditions = [
            tuple((i, label) for i, label in pairs) for pairs in state.values["conditions"]
        ]
        attributes = self.header.attributes
        if not all(
            i >= 0 and 0 <= label < attributes[i].num_values
            for pairs in self._conditions
            for i, label in pairs
        ):
            raise ValueError("a condition does not fit the attributes")
        self._experts = [state.children[str(number)] for number in range(len(self._conditions))]
        self._check_children(state)
        super()._set_state(state)


def _numeric_part(data: Instances) -> Instances:
    return data.select(
        [i for i, a in enumerate(data.attributes) if a.is_numeric or i == data.class_index]
    )
