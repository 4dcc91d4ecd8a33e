"""What a trained `cooperative` answers, and how it is stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.blas import one_blas_thread
from clcentroid.core.classifier import Classifier, on_snapshot
from clcentroid.core.protocols import shapes_of
from clcentroid.data import limits
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import table_for
from clcentroid.defaults import none_means_default
from clcentroid.errors import ClcentroidError, silenced
from clcentroid.inspection.contributions import contributions, reasons, shap_explanation
from clcentroid.inspection.drift import drift_table
from clcentroid.inspection.novelty import NoveltyReference, stored_reference
from clcentroid.inspection.profile import Profile, stored_profile
from clcentroid.inspection.segments import Segments, stored_segments
from clcentroid.inspection.shapes import Shapes, stored_record
from clcentroid.inspection.text import model_text
from clcentroid.inspection.traits import rule_numbers
from clcentroid.models.cooperative.predictor import (
    STATE_VERSION,
    Checked,
    Predictor,
    Stage,
    state_of,
    stored_predictor,
)
from clcentroid.models.cooperative.scorecard import Scorecard, scorecard
from clcentroid.models.cooperative.version1 import converted
from clcentroid.scoring import Description
from clcentroid.scoring.state import State
from clcentroid.scoring.thresholds import GivenThreshold

_BYTES_PER_CONTRIBUTION = 16  # with the copy that joins the parts of a table


class TrainedModel(Classifier):
    state_version = STATE_VERSION

    _predictor: Predictor
    _history: list[Stage]
    _loss_curve: Sequence[Checked] = ()
    _profile: Profile | None
    _novelty: NoveltyReference | None = None
    _segments: Segments | None = None  # by rules

    @property
    def history(self) -> list[Stage]:
        """Empty if there was nothing to search, or if the model's file holds none."""
        self._require_trained()
        return list(self._history)

    @property
    def loss_curve(self) -> list[Checked]:
        """The held-out loss by step, of each member of the committee. Empty as `history` is."""
        self._require_trained()
        return list(self._loss_curve)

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
        header, record = self.header, self._predictor.shapes
        segments = self._predictor.summary.segments(header, self._profile)
        segments = replace(segments, predate_edits=bool(record and record.edits))
        if self._segments:
            segments = replace(self._segments, prototypes=segments)
        return replace(segments, has_shapes=bool(record), exposure=getattr(self, "exposure", ""))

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
        return Shapes.of_model(description, predictor.shapes, self._profile, list(self.relevance()))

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

    def training_profile(self) -> Profile | None:
        """How each attribute was distributed in training. None if the model's file holds none."""
        self._require_trained()
        return self._profile

    @on_snapshot
    def drift(self, data: Instances) -> Instances:
        """For each attribute, the population stability index of these rows against training."""
        if (profile := self.training_profile()) is None:
            raise ClcentroidError("this model's file holds nothing to tell drift by; train again")
        data = table_for(data, self.header, with_class=False)  # a stream can be read only once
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

    def _later_predictor(self, lack: str) -> Predictor:
        self._require_trained()
        if self._predictor.version1:
            raise ClcentroidError(f"this model is of an earlier version, which {lack}; train again")
        return self._predictor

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
        return result_table("explanation", columns)

    def _measures(self) -> dict[str, float]:
        return {"centroids": len(self._predictor.summary.views)}

    def _describe(self) -> str:
        return model_text(self.name, self.segments(), self.relevance(), shapes_of(self))

    def _get_state(self) -> State:
        state = state_of(self._predictor)
        for part in (self._profile, self._novelty, self._predictor.shapes, self._segments):
            state = part.added_to(state) if part else state
        records = {"history": self._history, "loss curve": self._loss_curve}
        return replace(state, values=state.values | records)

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
        self._loss_curve = [
            Checked(str(member), int(step), float(loss), bool(chosen))
            for member, step, loss, chosen in state.values.get("loss curve", [])
        ]
