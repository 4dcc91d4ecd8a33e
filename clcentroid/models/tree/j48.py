"""The classifier `j48`, and the options that it shares with `sads` and `mads`."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.data.table.headers import with_attributes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import check_room_to_train
from clcentroid.data.table.words import LENGTH
from clcentroid.errors import ClcentroidError, log
from clcentroid.inspection.trees import Rules
from clcentroid.models.tree.growing import Rows, collapse, grow, prune
from clcentroid.models.tree.splits import Splitter
from clcentroid.models.tree.tree import LEAF, Tree, value_matrix
from clcentroid.scoring import Description, Shares
from clcentroid.scoring.batch import BatchPredictor
from clcentroid.scoring.state import State


class TreeClassifier(Classifier):
    """The options of a classifier that ends in a C4.5 tree."""

    # Rows of unknown class still supply thresholds.
    capabilities = Capabilities(
        numeric=True, nominal=True, missing_values=True, weights=True, idle_rows=True
    )

    confidence = Option(
        0.25, "confidence of the pruning; lower prunes more", flag="-C", minimum=1e-15, below=1
    )
    min_instances = Option(2, "least weight in two branches of a test", flag="-M", minimum=0)
    unpruned = Option(False, "do not prune", flag="-U")
    subtree_raising = Option(True, "raise subtrees while pruning", flag="-S")
    collapse = Option(True, "collapse subtrees that reduce no training error", flag="-O")
    mdl_correction = Option(
        True, "charge a numeric test for its number of possible cuts", flag="-J"
    )
    laplace = Option(False, "smooth the leaves' probabilities", flag="-A")
    binary_splits = Option(False, "test one label against the rest", flag="-B")

    def _check_options(self) -> None:
        super()._check_options()
        sets_pruning = not self.subtree_raising or self.confidence != J48.confidence.default
        if self.unpruned and sets_pruning:
            raise ClcentroidError(
                "-S and -C concern pruning, so they cannot be used with -U (unpruned)"
            )
        if self.confidence > 0.5:
            log.warning("with a confidence above 0.5, pruning goes by training errors alone")


class J48(TreeClassifier):
    """A C4.5 decision tree, the same as Weka's J48."""

    _tree: Tree

    def rules(self) -> Rules:
        """The tree as rules, each with the training rows that support it."""
        header, title = self.header, f"J48 {'unpruned' if self.unpruned else 'pruned'} tree"
        nodes = self._tree.for_scoring(self.laplace), self._tree.counts, self._tree.labels()
        return Rules(header, *nodes, title, has_full_thresholds=self.binary_splits)

    def export_description(self) -> Description:
        return self._scoring_model()

    def _scoring_model(self) -> Description:
        header = self.header
        return Description(header, self._tree.for_scoring(self.laplace), Shares())

    def _fit(self, data: Instances) -> None:
        check_room_to_train(data, 12 * len(data) * data.num_attributes)  # each value, and its rank
        values = value_matrix(data)
        rows = Rows(data, values)
        splits = Splitter(data, values, self.min_instances, self.binary_splits, self.mdl_correction)
        self._tree = grow(rows, splits)
        if self.collapse:
            self._tree = collapse(self._tree)
        if not self.unpruned:
            self._tree = prune(self._tree, rows, self.confidence, self.subtree_raising)
        self._keep_only_tested()

    def _keep_only_tested(self) -> None:
        """Of the labels and words. A text keeps its length, by which it is known."""
        is_test, header = self._tree.tests != LEAF, self.header
        tested = set(self._tree.attributes[is_test].tolist())
        kept = [
            index
            for index, own in enumerate(header.attributes)
            if index in tested or own.text is None or own.name == f"{own.text}:{LENGTH}"
        ]
        self._tree.attributes[is_test] = np.searchsorted(kept, self._tree.attributes[is_test])
        self._header = with_attributes(header, tested).select(kept)

    def _distributions(self, data: Instances) -> Floats:
        # The scores add up to 1 already. Dividing by their sum would break ties unlike Weka.
        return BatchPredictor(self._scoring_model()).scores(data).T

    def _measures(self) -> dict[str, float]:
        return {"leaves": int((self._tree.tests == LEAF).sum()), "nodes": len(self._tree.tests)}

    def _describe(self) -> str:
        return self.rules().indented()

    def _graph(self) -> str:
        return self.rules().dot()

    def _get_state(self) -> State:
        return State(arrays={k: v for k, v in vars(self._tree).items() if k != "first_children"})

    def _set_state(self, state: State) -> None:
        attributes = self.header.attributes
        tests = state.indices("tests", None, below=4)
        size = len(tests)
        fans = state.indices("child_counts", size, below=size)
        tree = Tree(
            tests,
            state.indices("attributes", size, below=len(attributes)),
            state.numbers("values", size),
            1 + fans.cumsum() - fans,
            fans,
            state.numbers("shares", size),
            state.numbers("counts", size, self.header.num_classes),
        )
        tree.check(attributes)
        self._tree = tree
