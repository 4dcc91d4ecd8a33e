"""The classifier `j48`, and the options that it shares with `sads` and `mads`."""

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.data.table.headers import with_attributes
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.words import LENGTH
from clcentroid.errors import ClcentroidError, log
from clcentroid.inspection.trees import Rules
from clcentroid.models.tree.splits import LEAF, Splitter
from clcentroid.models.tree.tree import Grower, Tree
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

    def _grown(self, data: Instances) -> Tree:
        grower = Grower(data)
        options = self.min_instances, self.binary_splits, self.mdl_correction
        tree = grower.grow(Splitter(data, grower.values, *options))
        tree = tree.collapsed() if self.collapse else tree
        return tree if self.unpruned else grower.prune(tree, self.confidence, self.subtree_raising)


class J48(TreeClassifier):
    """A C4.5 decision tree, the same as Weka's J48."""

    _tree: Tree

    def rules(self) -> Rules:
        """The tree as rules, each with the training rows that support it."""
        header, title = self.header, f"J48 {'unpruned' if self.unpruned else 'pruned'} tree"
        nodes = self._tree.for_scoring(self.laplace), self._tree.counts, self._tree.labels()
        return Rules(header, *nodes, title, has_full_thresholds=self.binary_splits)

    def export_description(self) -> Description:
        header = self.header  # which refuses an untrained model
        return Description(header, self._tree.for_scoring(self.laplace), Shares())

    _scoring_model = export_description

    def _fit(self, data: Instances) -> None:
        """Only the tested labels and words stay, and the length by which a text is known."""
        self._tree = self._grown(data)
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
        self._tree = Tree.from_state(state, self.header)
