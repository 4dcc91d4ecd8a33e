"""The classifier `cooperative`: its options, and what makes or changes a model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from threading import Lock
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from clcentroid.arrays import Floats, child_seed
from clcentroid.blas import one_blas_thread
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier, on_snapshot, snapshot
from clcentroid.core.options import (
    GROUP_HELP,
    TIME_HELP,
    AttributeOption,
    BytesOption,
    ClassWeightOption,
    CostsOption,
    KeyOption,
    LevelsOption,
    Option,
    key_of,
)
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.duplicates import without_copies
from clcentroid.data.table.headers import recoded
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import with_column
from clcentroid.data.table.words import bags_of
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError, NoRoomOnDeviceError, log, quoted
from clcentroid.export.c.constants import constant_bytes
from clcentroid.inspection.novelty import novelty_reference
from clcentroid.inspection.profile import Profile, merged, profile_of
from clcentroid.memory import reporting_lack_of_memory
from clcentroid.models.cooperative.editing import edited, with_total_of
from clcentroid.models.cooperative.labels import eval_rows, new_rows, under_header, used_header
from clcentroid.models.cooperative.measuring import with_shapes
from clcentroid.models.cooperative.monotone import MonotoneOption, directions_of
from clcentroid.models.cooperative.predictor import ERROR_LINK, description_of
from clcentroid.models.cooperative.segmenting import edited_segments, rule_segments
from clcentroid.models.cooperative.trained import TrainedModel
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.learner import learn_classes, learned
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.models.cooperative.training.recipes import EFFORTS
from clcentroid.models.cooperative.training.regression import learn_numbers
from clcentroid.models.cooperative.training.swarms import OBJECTIVES
from clcentroid.models.cooperative.update import Update
from clcentroid.scoring import Description
from clcentroid.scoring.losses import POISSON, Loss, check_amounts, exposures
from clcentroid.threads import limited

_UPDATING: WeakKeyDictionary[Classifier, Lock] = WeakKeyDictionary()
_FOR_CLASSES = "objective", "cost_matrix", "class_weight"
_LOSSES = {
    "squared": Loss("squared"),
    "absolute": Loss("quantile", 0.5),
    "quantile": None,  # these have options
    "poisson": POISSON,
    "tweedie": None,
    "gamma": Loss("tweedie", 2.0),
}


class Cooperative(TrainedModel):
    """Recommended: readable prototypes behind learned curves, with no tuning needed."""

    capabilities = Capabilities(
        numeric=True,
        nominal=True,
        missing_values=True,
        weights=True,
        numeric_class=True,
        sparse=True,
    )
    uses_device = _takes_eval_set = True

    objective = Option("accuracy", "what to optimise; cost needs --cost-matrix", choices=OBJECTIVES)
    cost_matrix = CostsOption('a file, or "[0 1; 5 0]", with a row for each actual class')
    class_weight = ClassWeightOption("balanced, or factors on the classes' rows, such as yes=5")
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
    loss = Option("squared", "the loss, for a numeric class", choices=tuple(_LOSSES))
    quantile = LevelsOption("0.5", "of the loss quantile, such as 0.9; or several, as 0.1,0.5,0.9")
    power = Option(1.5, "of the loss tweedie: 1 is poisson, and 2 gamma", minimum=1, maximum=2)
    exposure = AttributeOption("the class is a rate times this attribute, such as years insured")
    max_bytes = BytesOption("the most that the constants of the C export may take, such as 16k")
    monotone = MonotoneOption(
        "attributes with which the number, or the second class's probability, may only rise (+) or "
        "only fall (-), such as debt=+,income=-"
    )
    group = KeyOption(GROUP_HELP)
    time = KeyOption(TIME_HELP)

    @property
    def levels(self) -> list[float]:
        """Those of the option `quantile`, rising. With several, `predict` gives the median."""
        return [float(level) for level in self.quantile.split(",")] * (self.loss == "quantile")

    @on_snapshot
    def predict_quantiles(self, data: Instances) -> Floats:
        """Rows × `levels`. They never cross."""
        if not self.levels:
            raise ClcentroidError(f"quantiles need the loss quantile, not {self.loss}")
        settings = self.levels, self._loss.parameter, self.run.device
        return self._for_rows(lambda rows: self._predictor.quantiles(rows, *settings), data)

    @on_snapshot
    def loss_sums(self, data: Instances, actual: Floats) -> dict[str, tuple[float, float]]:
        """For each measure that suits the loss, a sum over the rows and what to divide it by."""
        if self.loss in ("squared", "absolute"):  # whose measures every evaluation has
            return {}
        rows, is_known = self._matched(data), ~np.isnan(actual)
        rows = with_column(rows, rows.index_of(rows.class_attribute.name), actual)
        self._check_rows(rows)
        rows, actual = rows[is_known], actual[is_known]
        sizes, weights = exposures(rows, self._predictor.description.exposure), rows.weights
        if levels := self.levels:
            found = self.predict_quantiles(rows).T
            losses = map(Loss.of, (Loss("quantile", own) for own in levels), repeat(actual), found)
            held = {f"coverage_{own}": actual <= f for own, f in zip(levels, found, strict=True)}
            sums = {"pinball_loss": sum(losses) / len(levels), **held}
            return {name: (own @ weights, weights.sum()) for name, own in sums.items()}
        predicted = self._predict_numbers(rows)
        deviances = sizes * self._loss.of(actual / sizes, predicted / sizes)
        return {
            "mean_deviance": (float(deviances @ weights), float(sizes @ weights)),
            "total_ratio": (float(predicted @ weights), float(actual @ weights)),
        }

    def set_shape(self, attribute: str, shape: Any, data: Instances | None = None) -> Self:
        """Replace a shape by 0, by a dict of values and effects, or by a table like its own.

        The training rows' mean prediction is kept by an estimate, or that of `data` exactly.
        The segments by rules are dropped, unless `data` are the training rows with their classes.
        """
        with _UPDATING.setdefault(self, Lock()):
            shapes, old = self.shapes(), self._predictor
            name = shapes.of(attribute).attribute.name
            index = shapes.description.header.index_of(name)
            direction = directions_of(self.monotone, self.header).get(index, 0)
            new = edited(old, shapes, name, shape, direction, bool(self.max_bytes))
            twin = snapshot(self)
            twin._predictor = new if data is None else with_total_of(old, new, self._matched(data))
            twin._check_size("with this shape", "give it fewer rows")
            segments = self._profile and edited_segments(twin._predictor, self._profile, data)
            vars(self).update(_predictor=twin._predictor, _segments=segments)
        if shapes.in_prototypes(name):
            log.warning(
                "the prototypes use %s too, so it still changes predictions beyond its shape; "
                "to be rid of that, train without it, or with max_centroids=0",
                quoted(name),
            )
        if new.errors and index in new.errors.model.attributes:
            log.warning("the width of prediction intervals still depends on %s", quoted(name))
        return self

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
        if not (self._profile and self._novelty and self._learns_curves):
            raise ClcentroidError("only a model with the default map and epochs > 0 can be updated")
        if old.shapes and old.shapes.edits:
            raise ClcentroidError(
                "an update would undo this model's edits; update the one before them, and edit that"
            )
        rows = new_rows(self, self._profile, data)
        seed = child_seed(self.seed, f"after {self._profile.rows} rows")
        rows = rows[np.random.default_rng(seed).permutation(len(rows))]
        twin = self.make_copy()
        twin._header = rows.header()
        options, old = twin._options(), under_header(old, twin.header)
        with one_blas_thread():
            update = Update(old, self._novelty, without_copies(rows), replace(options, seed=seed))
        mixed = twin._learn([update.rows], options, update)
        twin._history, twin._segments = twin._history or self._history, None
        twin._loss_curve = twin._loss_curve or self._loss_curve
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

    @on_snapshot
    def export_description(self) -> Description:
        header, model = self.header, self._predictor.model
        if model.sparse:
            raise ClcentroidError(
                f"this model takes {len(model.sparse.attributes):,} sparse attributes, "
                "which cannot be exported"
            )
        own = replace(self._predictor.description, header=header, scores=model.simplified())
        if len(self.levels) > 1 and (errors := self._predictor.errors):
            # The class becomes an input, so a new one takes its role.
            wider = Instances([*header.attributes, Attribute("\0spread")])
            spread = description_of(wider, errors.model.simplified(), ERROR_LINK)
            steps = [(f"quantile_{n}", np.subtract(*errors.at(n, 0.5))) for n in self.levels]
            own = replace(own, spread=spread, quantiles=steps)
        return replace(own, is_compact=bool(self.max_bytes))

    def _check_options(self) -> None:
        key_of(self)
        for name, loss in ("quantile", "quantile"), ("power", "tweedie"):
            if self.loss != loss and self._is_given(name):
                raise ClcentroidError(f"the option {name} is for the loss {loss}, not {self.loss}")
        if self.max_bytes and len(self.levels) > 1:
            raise ClcentroidError("max_bytes is for a model of one quantile; train one for each")
        if self.objective == "cost" and not self.cost_matrix:
            raise ClcentroidError("the objective cost needs the option cost_matrix")
        if self.cost_matrix and (other := self.objective) not in ("cost", "accuracy"):
            raise ClcentroidError(f"a cost matrix cannot be used with the objective {other}")
        if self.class_weight and (self.cost_matrix or self.objective != "accuracy"):
            raise ClcentroidError("class_weight cannot be used with an objective or a cost matrix")
        if (self.monotone or not self.max_centroids) and not self._learns_curves:
            name = "monotone" if self.monotone else "max_centroids=0"
            raise ClcentroidError(f"{name} needs learned curves: the default map, and epochs > 0")

    def _is_given(self, option: str) -> bool:
        return bool(getattr(self, option) != getattr(Cooperative, option).default)

    @property
    def _learns_curves(self) -> bool:
        return self.map == "full" and self.epochs > 0

    @property
    def _loss(self) -> Loss:
        level = self.levels[0] if len(self.levels) == 1 else 0.5
        return _LOSSES[self.loss] or Loss(self.loss, level if self.levels else self.power)

    def _check_rows(self, data: Instances, before: int = 0) -> None:
        if data.class_index is None or data.class_attribute.is_numeric:
            check_amounts(data, self._loss, self.exposure, before)

    def _fit(self, data: Instances) -> None:
        self._fit_blocks([data])

    def _fit_blocks(self, blocks: Sequence[Instances]) -> None:
        first = self._keep_used_labels(self._learn(blocks, self._options()))
        self._check_size("at its smallest", "allow more")
        self._profile = merged([profile_of(recoded(block, self.header)) for block in blocks])
        if self._is_described:
            relevance = self._predictor.summary.relevance
            self._novelty = novelty_reference(first, self._profile, relevance)
            self._find_shapes_and_segments(first, self._profile)

    def _find_shapes_and_segments(self, rows: Instances, profile: Profile) -> None:
        """With more than two classes, or without shapes, the prototypes make the segments."""
        if self._learns_curves:
            with one_blas_thread():
                self._predictor = with_shapes(self._predictor, profile, rows, self._options())
                if rows.class_attribute.num_values <= 2:
                    self._segments = rule_segments(self._predictor, rows, profile.weight)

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
        self, blocks: Sequence[Instances], options: Options, update: Update | None = None
    ) -> Instances:
        """Returns the rows that the inputs were chosen by."""
        is_nominal = self.header.class_attribute.is_nominal
        for name in filter(self._is_given, ("loss", "exposure") if is_nominal else _FOR_CLASSES):
            kind, own = ("numeric", "nominal") if is_nominal else ("nominal", "numeric")
            raise ClcentroidError(f"the option {name} is for a {kind} class, but this one is {own}")
        if self.max_bytes and bags_of(self.header):
            raise ClcentroidError(
                "max_bytes is for the C export, which a model of free text cannot have"
            )
        shuffled = ShuffledBlocks(blocks, child_seed(self.seed, "order"), options.clock, not update)
        given = vars(self).pop("_eval_set", None)  # a trained model keeps no rows
        eval_set = given and eval_rows(self, given(self.header), shuffled[0])
        learn = learn_classes if is_nominal else learn_numbers
        learner = update.learned if update else learned
        with one_blas_thread(), progress_bar(self.run.progress, self.name, " stages") as bar:

            def report(stage: str) -> None:
                bar.set_postfix_str(stage)
                bar.update()

            options = replace(options, report=report, eval_set=eval_set)
            while True:
                try:
                    predictor, found = learn(shuffled, options, learner)
                    break
                except NoRoomOnDeviceError:
                    if not shuffled.halve():
                        raise
                log.info("the rows do not fit the device, so they go in %d blocks", len(shuffled))
        self._predictor, self._loss_curve = predictor, found.loss_curve
        self._history = list(found.history)
        if options.clock.was_cut_short:
            log.warning("the time limit was reached, so this is the best model so far")
        first: Instances = shuffled[0]
        return first

    def _options(self) -> Options:
        effort = EFFORTS[self.effort]
        plain = "map", "epochs", "swarm_iterations", "max_centroids", "max_bytes", "seed"
        monotone = directions_of(self.monotone, self.header)
        if (exposure := self.header.index_of(self.exposure) if self.exposure else None) in monotone:
            raise ClcentroidError("monotone cannot name the exposure, which multiplies the rate")
        return Options(
            effort=effort if self.max_centroids else effort.for_shapes_alone(),
            clock=Clock(self.time_limit),
            device=self.run.device,
            monotone=monotone,
            loss=self._loss,
            exposure=exposure,
            **{name: getattr(self, name) for name in (*plain, *_FOR_CLASSES)},
        )
