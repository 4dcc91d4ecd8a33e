"""The classifier `cooperative`: its options, and what it offers."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier, on_snapshot, snapshot
from clcentroid.core.options import (
    GROUP_HELP,
    TIME_HELP,
    BytesOption,
    CostsOption,
    KeyOption,
    Option,
    key_of,
)
from clcentroid.core.protocols import shapes_of
from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.costs import cost_matrix
from clcentroid.data.table.duplicates import without_copies
from clcentroid.data.table.headers import recoded
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import table_for
from clcentroid.data.table.words import bags_of
from clcentroid.defaults import none_means_default
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError, NoRoomOnDeviceError, log, quoted, silenced
from clcentroid.export.c.constants import constant_bytes
from clcentroid.inspection.contributions import contributions
from clcentroid.inspection.drift import drift_table
from clcentroid.inspection.novelty import NoveltyReference, novelty_reference, stored_reference
from clcentroid.inspection.profile import Profile, stored_profile
from clcentroid.inspection.profiling import merged, profile_of
from clcentroid.inspection.reasons import reasons, shap_explanation
from clcentroid.inspection.segments import Segments, stored_segments
from clcentroid.inspection.shapes import Shapes, stored_record
from clcentroid.inspection.text import model_text
from clcentroid.inspection.traits import rule_numbers
from clcentroid.memory import reporting_lack_of_memory
from clcentroid.models.cooperative.editing import edited, with_total_of
from clcentroid.models.cooperative.labels import new_rows, under_header, used_header
from clcentroid.models.cooperative.measuring import with_shapes
from clcentroid.models.cooperative.monotone import MonotoneOption, directions_of
from clcentroid.models.cooperative.predictor import (
    STATE_VERSION,
    Predictor,
    Stage,
    state_of,
    stored_predictor,
)
from clcentroid.models.cooperative.scorecard import Scorecard, scorecard
from clcentroid.models.cooperative.segmenting import rule_segments
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.learner import learned
from clcentroid.models.cooperative.training.losses import OBJECTIVES
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.models.cooperative.training.recipes import EFFORTS
from clcentroid.models.cooperative.training.targets import Learner, learn_classes, learn_numbers
from clcentroid.models.cooperative.update import Update
from clcentroid.models.cooperative.version1 import converted
from clcentroid.scoring import Description
from clcentroid.scoring.blas import one_blas_thread
from clcentroid.scoring.state import State
from clcentroid.scoring.thresholds import GivenThreshold
from clcentroid.threads import limited

_BYTES_PER_CONTRIBUTION = 16  # with the copy that joins the parts of a table
_UPDATING: WeakKeyDictionary[Classifier, Lock] = WeakKeyDictionary()


class Cooperative(Classifier):
    """Recommended: readable prototypes behind learned curves, with no tuning needed."""

    capabilities = Capabilities(
        numeric=True,
        nominal=True,
        missing_values=True,
        weights=True,
        numeric_class=True,
        sparse=True,
    )
    uses_device = True
    state_version = STATE_VERSION

    objective = Option("accuracy", "what to optimise; cost needs --cost-matrix", choices=OBJECTIVES)
    cost_matrix = CostsOption('a file, or "[0 1; 5 0]", with a row for each actual class')
    max_centroids = Option(
        1000, "the most centroids, but one for each class; 0: shapes alone", minimum=0
    )
    time_limit = Option(
        0.0, "seconds after which the best model so far is kept; 0: none", minimum=0
    )
    map = Option("full", "what is learned of the distance", choices=("full", "scaling", "none"))
    epochs = Option(
        200, "the most passes over the rows for a model; 0: swarms only", minimum=0, maximum=1000
    )
    swarm_iterations = Option(12, "iterations of each swarm; 0: no swarms", minimum=0, maximum=1000)
    effort = Option("normal", "how much work to spend on a good model", choices=tuple(EFFORTS))
    loss = Option(
        "squared", "the loss, for a numeric class", choices=("squared", "absolute", "poisson")
    )
    max_bytes = BytesOption("the most that the constants of the C export may take, such as 16k")
    monotone = MonotoneOption(
        "attributes with which the number, or the second class's probability, may only rise (+) or "
        "only fall (-), such as debt=+,income=-"
    )
    group = KeyOption(GROUP_HELP)
    time = KeyOption(TIME_HELP)

    _predictor: Predictor
    _history: list[Stage]
    _profile: Profile | None
    _novelty: NoveltyReference | None
    _segments: Segments | None = None  # by rules

    @property
    def history(self) -> list[Stage]:
        """Empty if there was nothing to search, or if the model's file holds none."""
        self._require_trained()
        return list(self._history)

    @on_snapshot
    def prototypes(self) -> Instances:
        """Each as a typical one of the training rows that it attracts, whose weight is its own."""
        header = self.header
        return self._predictor.summary.segments(header).typical_rows()

    def prototype_views(self) -> Ints:
        """The view of each of `prototypes()`, from 1. Each view shares out all training rows."""
        self._require_trained()
        return self._predictor.summary.views + 1

    @on_snapshot
    def segments(self) -> Segments:
        """The groups of training rows that `show` lists: by rules, or around the prototypes."""
        header = self.header
        segments = self._predictor.summary.segments(header, self._profile)
        if self._segments:
            segments = replace(self._segments, prototypes=segments)
        return replace(segments, has_shapes=self._predictor.shapes is not None)

    @on_snapshot
    def relevance(self) -> dict[str, float]:
        """Each attribute's share in the decisions on the training rows, largest first."""
        header = self.header
        return self._predictor.summary.ranking(header)

    @on_snapshot
    def shapes(self) -> Shapes:
        """For each attribute's name a table of its effect, with a band and the share of rows."""
        header, predictor = self.header, self._predictor
        if not (predictor.shapes and self._profile):
            raise ClcentroidError(
                "this model has no shapes; train again, with the default map and epochs > 0"
            )
        description = replace(predictor.description, header=header)
        return Shapes(description, predictor.shapes, self._profile, list(self.relevance()))

    def interactions(self) -> Instances:
        """The pairs of attributes behind what the prototypes add, the strongest first."""
        return self.shapes().interactions()

    @none_means_default
    def scorecard(
        self,
        label: str | None = None,
        base_score: float = 600,
        base_odds: float = 50,
        double: float = 20,
        ranges: int = 8,
    ) -> Scorecard:
        """Whole points for each label, and for up to so many `ranges` of a number. `base_score`
        stands for `base_odds` to 1 against `label`, and `double` more points double those odds.
        """
        return scorecard(self.shapes(), label, base_score, base_odds, double, ranges)

    def set_shape(self, attribute: str, shape: Any, data: Instances | None = None) -> Self:
        """Replace a shape by 0, by a dict of values and effects, or by a table like its own.

        The training rows' mean prediction is kept by an estimate, or that of `data` exactly.
        """
        with _UPDATING.setdefault(self, Lock()):
            shapes, old = self.shapes(), self._predictor
            name = shapes.of(attribute).attribute.name
            index = self.header.index_of(name)
            direction = directions_of(self.monotone, self.header).get(index, 0)
            new = edited(old, shapes, name, shape, direction, bool(self.max_bytes))
            twin = snapshot(self)
            twin._predictor = new if data is None else with_total_of(old, new, self._matched(data))
            twin._check_size("with this shape", "give it fewer rows")
            self._predictor = twin._predictor
        if shapes.in_prototypes(name):
            log.warning(
                "the prototypes use %s too, so it still changes predictions beyond its shape; "
                "to be rid of that, train without it, or with max_centroids=0",
                quoted(name),
            )
        if new.errors and index in new.errors.model.attributes:
            log.warning("the width of prediction intervals still depends on %s", quoted(name))
        return self

    def training_profile(self) -> Profile | None:
        """How each attribute was distributed in training. None if the model's file holds none."""
        self._require_trained()
        return self._profile

    @on_snapshot
    def drift(self, data: Instances) -> Instances:
        """For each attribute, the population stability index of these rows against training."""
        if (profile := self.training_profile()) is None:
            raise ClcentroidError("this model's file holds nothing to tell drift by; train again")
        with silenced():
            self._matched(data)  # which says what the rows lack
        return drift_table(profile, data)

    @on_snapshot
    def novelty(self, data: Instances) -> Floats:
        """For each row, the share of the training rows that are more typical.

        About 1 in 100 ordinary rows is above 0.99.
        """
        self._later_predictor("cannot tell novelty")
        if self._novelty is None:
            raise ClcentroidError("this model's file holds nothing to tell novelty by; train again")
        given = table_for(data, self.header)
        return self._novelty.novelty(given, self._matched(given))

    @on_snapshot
    def contributions(self, data: Instances) -> Floats:
        """Rows × outputs × (attributes + 1): each attribute's part, and last the base value.

        They add up to the predicted number or, with an output for each class, to scores whose
        softmax is the distribution. The attributes are those of `header`, without the class.
        """
        predictor = self._later_predictor("gives no contributions")
        shapes = predictor.shape_parts(self._profile)

        def of_rows(rows: Instances) -> Floats:
            cells = len(rows) * max(rows.class_attribute.num_values, 1) * rows.num_attributes
            work = f"the contributions of {len(rows):,} rows"
            limits.check_memory(_BYTES_PER_CONTRIBUTION * cells, work, "take fewer rows at a time")
            with one_blas_thread():
                scores = predictor.batches.scores(rows, self.run.device)
                return contributions(
                    predictor.description, predictor.mean_parts, shapes, rows, scores
                )

        return self._for_rows(of_rows, data)

    @none_means_default
    @on_snapshot
    def reasons(
        self,
        data: Instances,
        count: int = 3,
        label: int | str | None = None,
        threshold: GivenThreshold | None = None,
        adverse: bool = False,
    ) -> Instances:
        """For each row its largest contributions, with its own values. They are those to the class
        `label`, or else to the one that `predict` gives with this `threshold`.

        `adverse` keeps only what makes the label, or the threshold's class, more likely.
        """
        return reasons(self, table_for(data, self.header), count, label, threshold, adverse)

    @on_snapshot
    def shap_explanation(self, data: Instances, label: int | str | None = None) -> Any:
        """The contributions as a `shap.Explanation`. Of two classes, in log odds of `label` or
        else of the second. With more classes it has an output for each, unless `label` names one.
        """
        return shap_explanation(self, table_for(data, self.header), label)

    @reporting_lack_of_memory()
    def update(self, data: Instances) -> Self:
        """Carry on training with new rows. If that fails, the model stays as it was.

        The rows may lack classes, and may bring new classes and labels.
        """
        # Without the lock, one of two updates at the same time would be lost.
        with _UPDATING.setdefault(self, Lock()), limited(self.run.jobs):
            vars(self).update(vars(self._updated(data)))
        return self

    @on_snapshot
    def _updated(self, data: Instances) -> Self:
        old = self._later_predictor("cannot be updated")
        if not (self._profile and self._novelty and self.map == "full" and self.epochs):
            raise ClcentroidError("only a model with the default map and epochs > 0 can be updated")
        if old.shapes and old.shapes.edits:
            raise ClcentroidError(
                "an update would undo this model's edits; update the one before them, and edit that"
            )
        rows = new_rows(self, self._profile, data)
        seed = child_seed(self.seed, f"after {self._profile.rows} rows")
        rows = rows[np.random.default_rng(seed).permutation(len(rows))]
        twin, clock = self.make_copy(), Clock(self.time_limit)
        twin._header = rows.header()
        options, old = replace(twin._options(clock), seed=seed), under_header(old, twin.header)
        aim = self.loss if old.scaling else "cost" if self.cost_matrix else self.objective
        with one_blas_thread():
            update = Update(old, self._novelty, without_copies(rows), options, aim)
        mixed = twin._learn([update.rows], clock, update)
        twin._history, twin._segments = twin._history or self._history, None
        twin._predictor = replace(twin._predictor, errors=update.errors or twin._predictor.errors)
        rows = twin._keep_used_labels(rows, self.header)
        twin._profile = merged([self._profile, profile_of(rows)])
        twin._find_shapes_and_segments(recoded(mixed, twin.header), twin._profile)
        relevance = twin._predictor.summary.relevance
        twin._novelty = novelty_reference(rows, twin._profile, relevance, self._novelty)
        twin._check_size("with the new labels and classes", "train again on all rows")
        return twin

    def _check_size(self, cause: str, advice: str) -> None:
        if self.max_bytes and (size := constant_bytes(self.export_description())) > self.max_bytes:
            raise ClcentroidError(
                f"{cause} the model would take {size:,} bytes, "
                f"but max_bytes is {self.max_bytes:,}; {advice}"
            )

    def _later_predictor(self, lack: str) -> Predictor:
        self._require_trained()
        if self._predictor.version1:
            raise ClcentroidError(f"this model is of an earlier version, which {lack}; train again")
        return self._predictor

    @on_snapshot
    def export_description(self) -> Description:
        header, model = self.header, self._predictor.model
        if model.sparse:
            raise ClcentroidError(
                f"this model takes {len(model.sparse.attributes):,} sparse attributes, "
                "which cannot be exported"
            )
        is_compact = bool(self.max_bytes)
        return replace(
            self._predictor.description,
            header=header,
            scores=model.simplified(),
            is_compact=is_compact,
        )

    def _check_options(self) -> None:
        key_of(self)
        if self.objective == "cost" and not self.cost_matrix:
            raise ClcentroidError("the objective cost needs the option cost_matrix")
        if self.cost_matrix and self.objective not in ("cost", Cooperative.objective.default):
            raise ClcentroidError(
                f"a cost matrix cannot be used with the objective {self.objective}"
            )
        if self.monotone and not (self.map == "full" and self.epochs):
            raise ClcentroidError("monotone needs learned curves: the default map, and epochs > 0")
        if not (self.max_centroids or (self.map == "full" and self.epochs)):
            raise ClcentroidError(
                "max_centroids=0 needs learned curves: the default map, and epochs > 0"
            )

    def _fit(self, data: Instances) -> None:
        self._fit_blocks([data])

    def _fit_blocks(self, blocks: Sequence[Instances]) -> None:
        first = self._keep_used_labels(self._learn(blocks, Clock(self.time_limit)))
        self._profile = merged([profile_of(recoded(block, self.header)) for block in blocks])
        self._novelty = novelty_reference(first, self._profile, self._predictor.summary.relevance)
        self._find_shapes_and_segments(first, self._profile)

    def _find_shapes_and_segments(self, rows: Instances, profile: Profile) -> None:
        """With more than two classes, or without shapes, the prototypes make the segments."""
        if self.map == "full" and self.epochs:
            settings = self.loss in ("absolute", "quantile"), self._options(Clock())
            model, relevance = self._predictor.model, self._predictor.summary.relevance
            with one_blas_thread():
                self._predictor = with_shapes(self._predictor, profile, rows, *settings)
                if rows.class_attribute.num_values <= 2:
                    self._segments = rule_segments(model, rows, relevance, profile.weight)

    def _keep_used_labels(self, rows: Instances, earlier: Instances | None = None) -> Instances:
        """Returns the rows under the header that is left."""
        known = earlier.attributes if earlier is not None else ()
        leading = {index: own.num_values for index, own in enumerate(known) if not own.is_empty}
        leading |= {i: rows.attributes[i].num_values for i in directions_of(self.monotone, rows)}
        model, errors = self._predictor.model, self._predictor.errors
        self._header = used_header([model, errors.model] if errors else [model], rows, leading)
        self._predictor = under_header(self._predictor, self._header)
        return recoded(rows, self._header)

    def _learn(
        self, blocks: Sequence[Instances], clock: Clock, update: Update | None = None
    ) -> Instances:
        """Returns the rows that the inputs were chosen by."""
        is_nominal = self.header.class_attribute.is_nominal
        for name in ("loss",) if is_nominal else ("objective", "cost_matrix"):
            if getattr(self, name) != getattr(Cooperative, name).default:
                kinds = ("numeric", "nominal") if is_nominal else ("nominal", "numeric")
                raise ClcentroidError(
                    "the option {} is for a {} class, but this one is {}".format(name, *kinds)
                )
        if self.max_bytes and bags_of(self.header):
            raise ClcentroidError(
                "max_bytes is for the C export, which a model of free text cannot have"
            )
        shuffled = ShuffledBlocks(blocks, child_seed(self.seed, "order"), clock, not update)
        learner = update.learned if update else learned
        while True:
            try:
                self._predictor, self._history = self._learned(shuffled, clock, learner)
                break
            except NoRoomOnDeviceError:
                if not shuffled.halve():
                    raise
                log.info("the rows do not fit the device, so they go in %d blocks", len(shuffled))
        if clock.was_cut_short:
            log.warning("the time limit was reached, so this is the best model so far")
        first: Instances = shuffled[0]
        return first

    def _learned(
        self, blocks: ShuffledBlocks, clock: Clock, learner: Learner
    ) -> tuple[Predictor, list[Stage]]:
        with one_blas_thread(), progress_bar(self.run.progress, self.name, " stages") as bar:

            def report(stage: str) -> None:
                bar.set_postfix_str(stage)
                bar.update()

            options = replace(self._options(clock), report=report)
            if self.header.class_attribute.is_numeric:
                return learn_numbers(blocks, self.loss, options, learner)
            return learn_classes(blocks, self.objective, self._costs(), options, learner)

    def _options(self, clock: Clock) -> Options:
        effort = EFFORTS[self.effort]
        return Options(
            effort=effort if self.max_centroids else effort.for_shapes_alone(),
            map=self.map,
            epochs=self.epochs,
            swarm_iterations=self.swarm_iterations,
            max_centroids=self.max_centroids,
            clock=clock,
            seed=self.seed,
            device=self.run.device,
            monotone=directions_of(self.monotone, self.header),
            max_bytes=self.max_bytes,
        )

    def _costs(self) -> Floats | None:
        return cost_matrix(self.cost_matrix, self.header.num_classes) if self.cost_matrix else None

    def _distributions(self, data: Instances) -> Floats:
        return self._predictor.batches.distributions(data, self.run.device)

    def _classify(self, data: Instances) -> Ints:
        return self._predictor.batches.classes(data, self.run.device)

    def _predict_numbers(self, data: Instances) -> Floats:
        return self._predictor.batches.numbers(data, self.run.device)

    def _intervals(self, data: Instances, coverage: float) -> Floats:
        return self._predictor.intervals(data, coverage, self.run.device)

    @on_snapshot
    def _scoring_model(self) -> Description:
        header = self.header
        return replace(self._predictor.description, header=header)

    def _explain(self, data: Instances) -> Instances:
        if not (self._segments and self._segments.rules):
            return self._predictor.explain(data)
        numbers = rule_numbers(self._segments.rules, data)
        columns = {Attribute("segment"): np.where(numbers < 0, np.nan, numbers + 1)}
        if self._predictor.model.views:
            found = self._predictor.explain(data)
            columns = dict(zip(found.attributes, found.columns, strict=True)) | columns
        return Instances(
            [*columns], [*columns.values()], class_index=None, relationname="explanation"
        )

    def _measures(self) -> dict[str, float]:
        return {"centroids": len(self._predictor.summary.views)}

    def _describe(self) -> str:
        return model_text(self.name, self.segments(), self.relevance(), shapes_of(self))

    def _get_state(self) -> State:
        state = state_of(self._predictor)
        for part in (self._profile, self._novelty, self._predictor.shapes, self._segments):
            state = part.added_to(state) if part else state
        return replace(state, values=state.values | {"history": self._history})

    def _set_state(self, state: State) -> None:
        reader = converted if state.version == 1 else stored_predictor
        self._predictor = reader(state, self.header)
        self._profile = stored_profile(state, self.header)
        self._novelty = stored_reference(state, self._profile)
        shapes = stored_record(state, self._predictor.model, self._profile)
        self._predictor = replace(self._predictor, shapes=shapes)
        self._segments = stored_segments(state, self.header, self._predictor.summary.relevance)
        self._history = [
            Stage(int(size), float(error), bool(chosen))
            for size, error, chosen in state.values.get("history", [])
        ]
