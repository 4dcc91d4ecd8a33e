"""The classifiers `sads` and `mads`: trees that may ask base classifiers for their predictions."""

from collections import deque
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.core.capabilities import labelled_rows
from clcentroid.core.classifier import Classifier
from clcentroid.core.composite import BaseOption, Composite
from clcentroid.core.options import Option, declared_options
from clcentroid.core.protocols import offers, segments_of
from clcentroid.data.columns.attribute import Attribute, Column, missing_column
from clcentroid.data.table.duplicates import originals
from clcentroid.data.table.headers import with_attributes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import unused_name
from clcentroid.data.table.splits import stratified_folds
from clcentroid.display import printable
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.trees import Base, Rules
from clcentroid.models.tree.j48 import J48, TreeClassifier
from clcentroid.models.tree.splits import LEAF
from clcentroid.scoring import Description, Tree
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.checks import checked_description
from clcentroid.scoring.one_row import own_description
from clcentroid.scoring.state import State

Conditions = tuple[tuple[int, int], ...]  # (attribute, label) pairs

_ROWS_TO_COUNT = 20_000_000  # work spent on an exact count for the refusal
_GROUPING_COST = 2_000  # of one grouping however small, in rows


class Subset(NamedTuple):
    conditions: Conditions  # as few as describe it
    rows: Ints


class Sads(Composite, TreeClassifier):
    """C4.5, with one more attribute: what a base classifier predicts from the numeric ones."""

    base = BaseOption("stepwise", "the classifier that sees the numeric attributes")
    cross_fit = Option(
        0, "grow the tree on out-of-fold predictions from this many folds; 0: off", minimum=0
    )

    _j48: J48  # over the attributes of the data, and then the added ones
    _base_models: list[Classifier]  # one for each added attribute that the tree tests
    _conditions: list[Conditions]  # which rows each was trained on

    def rules(self) -> Rules:
        """The tree as rules with their support, and what each base model that it tests does."""
        self._require_trained()
        bases = [
            Base(one.name, conditions, segments_of(one))
            for one, conditions in zip(self._base_models, self._conditions, strict=True)
        ]
        return replace(self._j48.rules(), bases=bases)

    def export_description(self) -> Description:
        self._require_trained()
        return self._tree_over(list(map(checked_description, self._base_models)))

    def _subsets(self, data: Instances) -> list[Subset]:
        return [Subset((), np.arange(len(data)))]

    def _check_options(self) -> None:
        super()._check_options()
        if self.cross_fit == 1:
            raise ClcentroidError("option cross_fit needs at least 2 folds, or 0 for none")

    def _fit(self, data: Instances) -> None:
        labelled = labelled_rows(data)
        kept = [i for i, a in enumerate(data.attributes) if a.is_numeric or i == data.class_index]
        numeric = data.select(kept)
        subsets = self._subsets(data[labelled]) if numeric.predictors else []
        subsets = [subset._replace(rows=labelled[subset.rows]) for subset in subsets]
        models = [] if self.cross_fit else self._train(numeric, subsets)
        predictions: list[Column] = [model.classify_instances(numeric) for model in models]
        if self.cross_fit:
            predictions = self._cross_fitted(numeric, subsets)
        self._conditions = [subset.conditions for subset in subsets]
        tree = self._grown(self._augmented(data, predictions))

        # Keep only the added attributes that the tree tests, and number them anew.
        is_added = tree.attributes >= (original := data.num_attributes)
        tested = tree.attributes[(tree.tests != LEAF) & ~is_added].tolist()
        used, numbers = np.unique(tree.attributes[is_added] - original, return_inverse=True)
        tree.attributes[is_added] = original + numbers
        subsets = [subsets[index] for index in used]
        self._conditions = [subset.conditions for subset in subsets]
        self._header = with_attributes(self.header, {*tested, *dict(chain(*self._conditions))})
        self._reset_j48()._tree = tree
        self._base_models = [models[i] for i in used] if models else self._train(numeric, subsets)
        for model, subset in zip(self._base_models, subsets, strict=True):
            model._describe_rows(numeric[subset.rows])

    def _train(self, data: Instances, subsets: list[Subset], *fold: str | int) -> list[Classifier]:
        seeds = [child_seed(self.seed, "subset", *chain(*own.conditions), *fold) for own in subsets]
        base, row_sets = self._new_base(), [subset.rows for subset in subsets]
        # One with a profile can only be described as it is trained.
        describe = offers(base, "training_profile")
        return base.build_many(data, row_sets, seeds, describe) if subsets else []

    def _cross_fitted(self, numeric: Instances, subsets: list[Subset]) -> list[Column]:
        """Each row's prediction by a model that was not trained on it; missing if there is none."""
        seed = child_seed(self.seed, "folds")
        if numeric.row_keys:
            folds = numeric.row_keys.parts(self.cross_fit, numeric.classes, seed)
        else:
            folds = stratified_folds(numeric.classes, self.cross_fit, seed)
        folds = folds[originals(numeric)]  # a copy goes where its original does
        predictions = [missing_column(numeric.class_attribute, len(numeric)) for _ in subsets]
        for fold in np.unique(folds).tolist():
            rests = [Subset(conditions, rows[folds[rows] != fold]) for conditions, rows in subsets]
            able = [index for index, rest in enumerate(rests) if len(rest.rows)]
            models = self._train(numeric, [rests[index] for index in able], "fold", fold)
            for index, model in zip(able, models, strict=True):
                predictions[index][folds == fold] = model.classify_instances(numeric[folds == fold])
        return predictions

    def _reset_j48(self) -> J48:
        """A new one over the present attributes, which is yet to be given its nodes."""
        self._j48 = J48(**{name: getattr(self, name) for name in declared_options(J48)})
        self._j48._header = Instances(self._tree_attributes(), class_index=self.header.class_index)
        return self._j48

    def _augmented(self, data: Instances, predictions: list[Column]) -> Instances:
        columns = [*data.columns, *predictions]
        return data.with_columns(self._tree_attributes(), columns, data.class_index)

    def _tree_attributes(self) -> list[Attribute]:
        attributes, taken = list(self.header.attributes), set(self.header.attribute_names())
        for conditions in self._conditions:
            parts = [f"{attributes[i].name}={attributes[i].values[k]}" for i, k in conditions]
            name = f"{self.base.name}[{', '.join(parts) or 'all rows'}]"
            taken.add(name := unused_name(name, taken))
            attributes.append(replace(self.header.class_attribute, name=name))
        return attributes

    def _scoring_model(self) -> Description | None:
        self._require_trained()
        bases = list(filter(None, map(own_description, self._base_models)))
        return self._tree_over(bases) if len(bases) == len(self._base_models) else None

    def _tree_over(self, bases: list[Description]) -> Description:
        header, plain = self.header, self._j48.export_description()
        tree = cast(Tree, plain.scores)
        is_added = tree.attributes_tested >= header.num_attributes
        tested = tree.attributes_tested - is_added * plain.header.num_attributes
        tree = replace(tree, attributes_tested=tested, bases=[base.over(header) for base in bases])
        return replace(plain, header=header, scores=tree)

    def _distributions(self, data: Instances) -> Floats:
        if description := self._scoring_model():
            return BatchPredictor(description).scores(data).T
        predictions = [model.classify_instances(data) for model in self._base_models]
        return self._j48._distributions(self._augmented(data, predictions))

    def _measures(self) -> dict[str, float]:
        return self._j48.measures() | {"base_models": len(self._base_models)}

    def _describe(self) -> str:
        base = self.base.name
        note = "The tree tests no added attribute."
        if self._base_models:
            note = f"{base}[ROWS] is what {base}, trained on those rows' numbers, predicts."
        added = self._j48.header.attributes[self.header.num_attributes :]
        texts = [
            f"{printable(attribute.name)}:\n\n{model}"
            for attribute, model in zip(added, self._base_models, strict=True)
        ]
        return "\n".join([f"{self.name.upper()} over {base}\n{note}\n", str(self._j48), *texts])

    def _graph(self) -> str:
        return self._j48.graph

    def _get_state(self) -> State:
        state = self._j48._get_state()
        state.values["conditions"] = self._conditions
        state.children = {str(number): model for number, model in enumerate(self._base_models)}
        return state

    def _set_state(self, state: State) -> None:
        self._conditions = [tuple(map(tuple, pairs)) for pairs in state.values["conditions"]]
        attributes, pairs = self.header.attributes, chain.from_iterable(self._conditions)
        if not all(i >= 0 and 0 <= label < attributes[i].num_values for i, label in pairs):
            raise ValueError("a condition does not fit the attributes")
        self._base_models = [state.children[str(number)] for number in range(len(self._conditions))]
        self._check_children(state)
        self._reset_j48()._set_state(state)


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


def find_subsets(
    data: Instances, min_rows: int, max_conditions: int, max_count: int
) -> list[Subset]:
    """All rows first, then every other distinct set of at least `min_rows` rows and two classes.

    Combinations of attributes are visited from the smallest up. Each groups the rows by their
    labels. Only groups that are large enough, of mixed classes and new are refined further, so the
    Cartesian product of all labels is never made.
    """
    nominal = [index for index in data.predictors if data.attributes[index].is_nominal]
    # Equal row sets have equal sums of these, and different ones all but never.
    hashes, one_group = np.random.default_rng(0).random(len(data)), np.zeros(len(data), np.intp)
    first_depths = {(len(data), np.bincount(one_group, hashes)[0]): 0}  # of each distinct set
    subsets, work = [Subset((), np.arange(len(data)))], 0
    # Each combination of attributes, the rows that it still has, and their groups.
    waiting = deque[tuple[list[int], Ints, Ints]]([([], subsets[0].rows, one_group)])
    while waiting and (len(first_depths) <= max_count or work <= _ROWS_TO_COUNT):
        earlier, earlier_rows, earlier_groups = waiting.popleft()
        for index in (i for i in nominal if i > max(earlier, default=-1)):
            attributes, labels = [*earlier, index], data.columns[index][earlier_rows]
            rows, depth = earlier_rows[labels >= 0], len(attributes)
            keys = (earlier_groups * data.attributes[index].num_values + labels)[labels >= 0]
            _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
            sizes, sums = np.bincount(groups), np.bincount(groups, hashes[rows])
            differs = data.classes[rows] != data.classes[rows[firsts]][groups]
            is_kept = (np.bincount(groups, differs) > 0) & (sizes >= min_rows)
            for group in np.flatnonzero(is_kept).tolist():
                identity = int(sizes[group]), sums[group]
                if identity not in first_depths and len(subsets) < max_count:
                    pairs = [(i, int(data.columns[i][rows[firsts[group]]])) for i in attributes]
                    subsets.append(Subset(tuple(pairs), rows[groups == group]))
                # Whatever refines a set that fewer conditions describe is found from those.
                is_kept[group] = first_depths.setdefault(identity, depth) == depth
            work += len(rows) + _GROUPING_COST
            if depth < max_conditions and (kept := is_kept[groups]).any():
                waiting.append((attributes, rows[kept], groups[kept]))
    if len(first_depths) > max_count:
        count = f"{'at least ' if waiting else ''}{len(first_depths):,}"
        raise ClcentroidError(
            f"mads would train a model for each of {count} subsets, and --max-models is "
            f"{max_count:,}; raise --min-subset or lower --max-conditions to get fewer, or use sads"
        )
    return subsets
