"""The command `evaluate`, which is Weka's command line: a model, its tests, and the report."""

import json
import shlex
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from clcentroid.cli import flags
from clcentroid.cli.command import RUNNING, Output, check_files, chosen_classifier, command
from clcentroid.cli.flags import BY, COSTS, FOLDS, LOAD, SAVE, SEED, TEST, THRESHOLD, TRAIN
from clcentroid.cli.listing import CLASSIFICATIONS, DISTRIBUTION, PREDICTIONS, Listing
from clcentroid.core.capabilities import check_class, is_usable, require_nominal_class
from clcentroid.core.classifier import Classifier, capabilities_of, check_savable
from clcentroid.core.flags import Arguments, Flag
from clcentroid.core.options import specification
from clcentroid.data.columns.values import trimmed
from clcentroid.data.io.loading import load_all
from clcentroid.data.io.saving import save, writer_for
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.splits import RowKeys
from clcentroid.errors import ClcentroidError, log, quoted, silenced
from clcentroid.evaluation import reports
from clcentroid.evaluation.evaluation import Evaluation, json_number
from clcentroid.evaluation.scores import require_scorable
from clcentroid.scoring.thresholds import sought_class, threshold_for

NO_CV = Flag("-no-cv --no-cv", None, "no cross-validation")
SPLIT = Flag("-split-percentage --split-percentage", "P", "train on P%, test on the rest", float)
IN_ORDER = Flag("-preserve-order --preserve-order", None, "split without shuffling")
NO_TRAINING = Flag("-v --no-training-statistics", None, "leave out the test on the training data")
NO_MODEL = Flag("-o --no-model", None, "leave out the model")
NO_DETAILS = Flag(
    "-do-not-output-per-class-statistics --no-class-details", None, "leave out the table by class"
)
INFORMATION = Flag("-k --information", None, "add information-theoretic measures")
CURVE = Output("-threshold-file --threshold-file", "FILE", "write a threshold curve, .arff or .csv")
CURVE_LABEL = Flag(
    "-threshold-label --threshold-label",
    "LABEL",
    "the class of that curve (default: first), and of --decisions, --by and --threshold "
    "(default: the second of two)",
)
DECISIONS = Flag("--decisions", None, "add precision, recall, lift and cost by threshold and share")
GRAPH = Flag("-g --graph", None, "print only the model's graph, as dot text")
JSON = Flag("--json", None, "print the report as JSON")

_CROSS_VALIDATION = "cross-validation"
_LISTINGS, _KEYS = [PREDICTIONS, CLASSIFICATIONS], [flags.GROUP, flags.TIME]
_FILES = [TRAIN, TEST, flags.EVAL_SET, SAVE, LOAD, COSTS]
_SPLITTING = [FOLDS, SEED, NO_CV, SPLIT, IN_ORDER, *_KEYS]
_REPORTING = [NO_TRAINING, NO_MODEL, NO_DETAILS, INFORMATION, *_LISTINGS, DISTRIBUTION, GRAPH, JSON]
_DECIDING = [THRESHOLD, DECISIONS, BY, CURVE, CURVE_LABEL]


@command(
    "NAME -t TRAIN [-T TEST | -x FOLDS | -split-percentage P] [options] | -l MODEL -T TEST",
    "{name} -t iris.arff -x 5",
    [*_FILES, *flags.READING, *_SPLITTING, *_REPORTING, *_DECIDING, *RUNNING],
    takes_classifier=True,
)
def evaluate_command(arguments: Arguments) -> None:
    _check_combinations(arguments)
    if listing := Listing(arguments) if arguments.among(*_LISTINGS) else None:
        check_files(arguments, listing.file)
    writer_for(arguments.get(CURVE, ""))

    run = _Run(arguments, listing)
    if GRAPH in arguments:
        run.model.check_drawable()
        text = run.trained_model().graph
    elif listing:
        run.run_tests(is_listed=True)
    else:
        run.run_tests(is_listed=False)
        text = json.dumps(run.to_dict(), indent=2) if JSON in arguments else run.report()
    if SAVE in arguments:
        run.trained_model().save(arguments[SAVE])
    if CURVE in arguments:
        curve = run.tests[0].evaluation.threshold_curve(arguments.get(CURVE_LABEL, 0))
        save(curve, arguments[CURVE])
    if listing:
        listing.write(run.tests[0].evaluation, run.tests[0].where, run.whole)
    else:
        print(text)


def _check_combinations(arguments: Arguments) -> None:
    arguments.refuse_together(SPLIT, TEST, FOLDS, flags.EVAL_SET)
    arguments.refuse_together(LOAD, TRAIN, SAVE, flags.EVAL_SET, *_KEYS, *flags.COLUMN_FLAGS)
    for flag in JSON, DECISIONS, BY:
        arguments.refuse_together(flag, GRAPH, *_LISTINGS)
    arguments.refuse_together(GRAPH, CURVE, THRESHOLD, *_LISTINGS)
    arguments.refuse_together(*_LISTINGS)
    arguments.refuse_without([IN_ORDER], SPLIT)
    arguments.refuse_without([CURVE_LABEL], CURVE, DECISIONS, BY, THRESHOLD)
    arguments.refuse_without([LOAD], TEST)
    arguments.refuse_without([flags.EVAL_SET], TEST, NO_CV)
    arguments.refuse_without([INFORMATION], TRAIN)
    arguments.refuse_without([DISTRIBUTION], PREDICTIONS)


class _Test(NamedTuple):
    kind: str  # training data, test data, test split or cross-validation
    evaluation: Evaluation
    seconds: float
    keys: RowKeys | None  # the groups or times by which rows were held out

    @property
    def where(self) -> str:
        return f"{'under' if self.kind == _CROSS_VALIDATION else 'on'} {self.kind}"


class _Run:
    def __init__(self, arguments: Arguments, listing: Listing | None) -> None:
        """Reads and checks everything, so that a mistake shows before any training."""
        self.arguments = arguments
        self.tests: list[_Test] = []  # the main one first
        self.build_seconds: float | None = None
        self._read(listing)
        header, label = self.reference, arguments.get(CURVE_LABEL)
        check_class(header, capabilities_of(self.model), self.model.name)
        self.costs = Evaluation(header, arguments.get(COSTS)).cost_matrix
        for flag in arguments.among(CURVE, CURVE_LABEL, INFORMATION, THRESHOLD):
            require_nominal_class(header, flag.name)
        if listing:
            listing.shown(self.whole, header)
        if CURVE in arguments:
            header.class_code(arguments.get(CURVE_LABEL, 0))

        self.by = flags.grouping(arguments, self.whole)
        self.threshold = self.sought = None  # `sought` is the class that is flagged
        if THRESHOLD in arguments:
            self.threshold = threshold_for(header, arguments[THRESHOLD], label)
            label = self.threshold.code if label is None else label
        groups_need_it = self.by and (label is not None or header.num_classes == 2)
        if (DECISIONS in arguments or groups_need_it) and header.class_attribute.is_nominal:
            naming = f"{CURVE_LABEL.name} {shlex.quote(header.class_attribute.values[0])}"
            self.sought = sought_class(header, label, naming)

    def _read(self, listing: Listing | None) -> None:
        """`reference` is the training data, or else a saved model's header. `whole` has the rows
        of the main test, with every attribute of their file.
        """
        arguments, copied = self.arguments, listing.copied if listing else None
        if (path := arguments.get(LOAD)) is not None:
            self.model = flags.saved_model(path, arguments)
            self.reference = self.model.header
            if words := arguments.classifier_words:
                raise ClcentroidError(f"{words[0]} cannot change a saved model")
            if arguments.names and arguments.names[0].lower() != self.model.name:
                raise ClcentroidError(f"{path} holds {self.model.name}, not {arguments.names[0]}")
        else:
            self.model = chosen_classifier(arguments)
            if SAVE in arguments:
                check_savable(self.model)
            path, own = arguments[TRAIN], None if TEST in arguments else copied
            self.reference, self.whole = flags.training_data(path, arguments, self.model, own)
        if TEST in arguments:
            self.whole = load_all(arguments[TEST], flags.reading(arguments, self.reference, copied))
            used = [i for i, a in enumerate(self.reference.attributes) if is_usable(a) or a.is_text]
            match(self.whole.header(), self.reference, used)

    def trained_model(self) -> Classifier:
        """It is trained on all rows only if something needs it."""
        if TRAIN in self.arguments and self.build_seconds is None:
            start = time.perf_counter()
            self.model.build_classifier(self.reference, flags.eval_set(self.arguments))
            self.build_seconds = time.perf_counter() - start
        return self.model

    def run_tests(self, is_listed: bool) -> None:
        """The main test is on -T, else on a split, else by folds, else on the training data."""
        arguments, model, train = self.arguments, self.model, self.reference
        seed = None if IN_ORDER in arguments else arguments.get(SEED, 1)
        if TEST in arguments:
            if not is_listed or CURVE in arguments:  # a listing needs no known classes
                require_scorable(self.whole, train)
            self._test("test data", Evaluation._predict, self.trained_model(), self.whole)
        elif SPLIT in arguments:
            split = Evaluation.evaluate_train_test_split
            self._test("test split", split, model, train, arguments[SPLIT], seed)
        elif NO_CV not in arguments:
            folds = arguments.get(FOLDS, 10)
            self._test(_CROSS_VALIDATION, Evaluation.crossvalidate_model, model, train, folds, seed)
        is_reported = TRAIN in arguments and not (is_listed or NO_TRAINING in arguments)
        needs_a_test = is_listed or arguments.among(CURVE, DECISIONS, BY)
        if is_reported or (needs_a_test and not self.tests):
            with silenced():
                self._test("training data", Evaluation.test_model, self.trained_model(), train)
        if not is_listed and NO_MODEL not in arguments:
            self.trained_model()  # for the report to show

    def _test(self, kind: str, method: Callable[..., object], *given: object) -> None:
        evaluation = Evaluation(self.reference, self.costs, self.threshold)
        keys = self.reference.row_keys if kind in (_CROSS_VALIDATION, "test split") else None
        start = time.perf_counter()
        method(evaluation, *given)
        self.tests.append(_Test(kind, evaluation, time.perf_counter() - start, keys))

    def report(self) -> str:
        text, arguments, target = "", self.arguments, self.reference.class_attribute
        if NO_MODEL not in arguments:
            if options := arguments.classifier_words:
                text += f"\nOptions: {' '.join(options)} \n"
            text += f"\n=== Classifier model (full training set) ===\n\n{self.model}\n"
            text += f"\nTime taken to build model: {trimmed(self.build_seconds or 0, 2)} seconds\n"
        if self.costs is not None:
            text += f"\n=== Evaluation Cost Matrix ===\n\n{reports.cost_matrix(self.costs)}"
        if self.threshold:
            text += f"\nClasses are predicted with {self.threshold.text(self.reference)}.\n"
        for kind, evaluation, seconds, keys in reversed(self.tests):
            work, title = f"test model on {kind}", f"Error on {kind}"
            if kind == _CROSS_VALIDATION:
                is_stratified = target.is_nominal and not keys
                work = "perform cross-validation"
                title = "Stratified cross-validation" if is_stratified else "Cross-validation"
            if keys:
                title += f" by {keys.kind} {quoted(keys.name)}"
            text += f"\nTime taken to {work}: {trimmed(seconds, 2)} seconds\n\n"
            text += "\n" if keys or kind == _CROSS_VALIDATION else ""
            text += evaluation.summary(f"=== {title} ===\n", INFORMATION in arguments)
            if target.is_nominal:
                text += "" if NO_DETAILS in arguments else f"\n\n{evaluation.class_details()}"
                text += f"\n\n{evaluation.matrix()}"
            elif evaluation is self.tests[0].evaluation:
                _warn_if_small(evaluation.root_mean_squared_error)
        for by, table in self._decision_tables().items():
            where = self.tests[0].where
            title = f"Rows with the highest predicted {quoted(target.name)} {where}"
            if self.sought is not None:
                cut = "top share of rows" if by == "share" else by
                title = f"Deciding for {quoted(target.values[self.sought])} {where}, by {cut}"
            text += f"\n\n{reports.decisions(title, table)}"
        for name, table in self._group_tables().items():
            title = f"By {quoted(name)} {self.tests[0].where}, with 95% intervals"
            if self.sought is not None:
                title += f", for {quoted(target.values[self.sought])}"
            text += f"\n\n{reports.groups(title, table)}"
        return text

    def to_dict(self) -> dict[str, Any]:
        labels = self.reference.class_attribute.values
        result: dict[str, Any] = {"classifier": specification(self.model)}
        if NO_MODEL not in self.arguments:
            text, measures = str(self.model), self.model.measures()
            result["model"] = {"text": text, "measures": measures, "seconds": self.build_seconds}
        for kind, evaluation, seconds, keys in reversed(self.tests):
            test: dict[str, Any] = evaluation.to_dict() | {"seconds": seconds}
            test |= {keys.kind: keys.name} if keys else {}
            result[kind.replace(" ", "_").replace("-", "_")] = test
        label = None if self.sought is None else labels[self.sought]
        for by, table in self._decision_tables().items():  # of the last `test`, the main one
            test.setdefault("decisions", {"label": label})[f"by_{by}"] = _records(table)
        if tables := self._group_tables():
            test["groups"] = {"label": label, "by": {k: _records(v) for k, v in tables.items()}}
        if self.threshold:
            label = labels[self.threshold.code]
            result["threshold"] = {"label": label, "probability": self.threshold.probability}
        return result

    def _decision_tables(self) -> dict[str, Instances]:
        if DECISIONS not in self.arguments:
            return {}
        kinds = ["share"] if self.sought is None else ["threshold", "share"]
        return {by: self.tests[0].evaluation.decision_table(self.sought, by) for by in kinds}

    def _group_tables(self) -> dict[str, Instances]:
        whole, sought = self.whole, self.sought
        return {name: self.tests[0].evaluation.group_table(whole, name, sought) for name in self.by}


def _warn_if_small(error: float) -> None:
    if 0 < error < 0.001:  # the report then shows one digit at most
        log.warning(
            f"the root mean squared error is {error:.4g}, too small for the four decimals of "
            "Weka's report; --json gives every measure in full"
        )


def _records(table: Instances) -> list[dict[str, Any]]:
    columns = (own if own.dtype == object else map(json_number, own) for own in table.columns)
    names = table.attribute_names()
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
