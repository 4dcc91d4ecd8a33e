"""Tables larger than memory. docs/methods/readers.md describes the two passes.

Each run of rows is shuffled by itself. A block takes its share of every run, and is shuffled when
it is read. So it is a random sample even of a sorted file, and no row is written a third time.
"""

import copy
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

from clcentroid.arrays import Floats, Ints
from clcentroid.data.checks import with_empty_marked
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, Pair, is_missing
from clcentroid.data.columns.numbers import exact_texts
from clcentroid.data.columns.values import spread
from clcentroid.data.interop.classes import guessed_class
from clcentroid.data.interop.frames import as_labels, label_order
from clcentroid.data.io.loading import OpenTable, retyped, warn_about_labels
from clcentroid.data.table.groups import KeyAttribute, check_key_type, in_time
from clcentroid.data.table.headers import clipped
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.sparse import LABEL_BYTES, stored_values, table_bytes
from clcentroid.data.table.splits import LEAST_GROUPS, UNKNOWN_TIME, RowKeys
from clcentroid.errors import ClcentroidError, log, quoted
from clcentroid.files import TEMPORARY_ADVICE, TemporaryFile, writing_temporary_files
from clcentroid.memory import NotEnoughMemoryError, memory_limit, size_in_bytes, size_text

OWN_BYTES = 384 << 20  # the interpreter, its libraries and the OpenCL driver
LEAST_BYTES = 512 << 20
MOST_BLOCK_ROWS = 100_000
_COPIES = 8  # training takes up to so many times the size of its table
_MANY_CLASSES = 1000  # a class that looks numeric with so many values is settled at once
_WIDE, _LEAST_DENSITY = 2000, 0.05
_BUCKETS = 1 << 18  # of groups, which may be too many to count singly


@dataclass(frozen=True)
class Budget:
    """It does not go by what is free, so that the same size gives the same model."""

    total: int

    @staticmethod
    def of(memory: str | int) -> "Budget":
        if (total := size_in_bytes(memory)) < LEAST_BYTES:
            raise ClcentroidError(
                f"memory must be at least {size_text(LEAST_BYTES)}, not {size_text(total)}, as the "
                f"program itself takes up to {size_text(OWN_BYTES)}; give a size such as 1G"
            )
        if total > (limit := max(memory_limit(), LEAST_BYTES)):
            log.warning("there is only %s of memory, so training keeps to that", size_text(limit))
        return Budget(min(total, limit))

    @property
    def table_bytes(self) -> int:
        """The most that a table may take to be trained on at once."""
        return (self.total - OWN_BYTES) // _COPIES

    def block_rows(self, attributes: int) -> int:
        return max(min(self.table_bytes // (8 * (attributes + 1)), MOST_BLOCK_ROWS), 1)


class RowFile(TemporaryFile):
    """Rows of `width` doubles: the values, then the key if there is one, and then the weight."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self._lock = width, threading.Lock()

    def write_rows(self, start: int, rows: Floats) -> None:
        with self._lock:
            self.seek(8 * self.width * start)
            self.write(np.ascontiguousarray(rows, np.float64).data)

    def read_rows(self, start: int, end: int) -> Floats:
        with self._lock, writing_temporary_files():
            self.seek(8 * self.width * start)
            self.readinto((rows := np.empty((end - start, self.width))).data)
        return rows


def _codes(column: Floats) -> Column:
    return np.nan_to_num(column, nan=MISSING_CODE).astype(np.int32)


def _table_of(rows: Floats, header: Instances) -> Instances:
    *columns, weights = np.ascontiguousarray(rows.T)
    pairs = zip(header.attributes, columns, strict=False)  # which leaves out the key
    return header._with_rows([_codes(c) if own.is_nominal else c for own, c in pairs], weights)


def _keys_in(rows: Floats) -> Ints:
    return rows[:, -2].copy().view(np.int64)


class Spool:
    """A table on disk, in the order of its file. It is written and read in runs of rows."""

    header: Instances  # as `load` would give it

    def __init__(self, table: OpenTable, budget: Budget, key: KeyAttribute | None) -> None:
        self._table, self._budget, first = table, budget, table.first_header()
        self._roles = roles = table.options.roles_in(first)
        self._class, self._source, self._run_starts = roles.class_index, first.source, [0]
        is_typed = not table.is_inferred or self._class in roles.nominal | roles.numeric
        may_be_either = first.attributes[self._class].type in ("numeric", "nominal")
        self._class_is_open = may_be_either and not is_typed
        if self._class_is_open:  # until its type is settled it is labels, which lose nothing
            roles.nominal.add(self._class)
        self._whole_header = retyped(first, roles)
        self.keys = key and _KeyTally(key, self._whole_header)
        if self.keys and self.keys.kind == "group":
            roles.ignored.add(self.keys.index)
        self._tallies = {
            index: _Tally(attribute)
            for index, attribute in enumerate(self._whole_header.attributes)
            if index not in roles.ignored and (attribute.is_numeric or attribute.is_nominal)
        }
        self.file = RowFile(len(self._tallies) + bool(key) + 1)

    def __len__(self) -> int:
        return self._run_starts[-1]

    def close(self) -> None:
        self.file.close()

    def fill(self, report: Callable[[int], object]) -> None:
        """`report` is told how many more rows have been read."""
        with writing_temporary_files():
            folder, size = tempfile.gettempdir(), size_text(self._budget.total)
        cause = f"{self._source} is too large to train on at once in {size}"
        log.info("%s, so its rows go through a temporary file in %s", cause, folder)
        for run in _runs(self._table.blocks(), self._budget.table_bytes // 2):
            more_rows = self._table.expected_rows(len(self) + len(run)) - len(self)
            with writing_temporary_files():
                needed, free = 8 * self.file.width * more_rows, shutil.disk_usage(folder).free
            if needed > free:
                raise ClcentroidError(
                    f"the temporary file of rows takes about {size_text(needed)} more in "
                    f"{folder}, which has {size_text(free)} free; {TEMPORARY_ADVICE}"
                )
            self._add(retyped(run, self._roles))
            report(len(run))
        self._settle()
        pa.default_memory_pool().release_unused()

    def runs(self) -> Iterator[tuple[int, Instances]]:
        """Each with the position of its first row, and only numeric and nominal attributes."""
        header = self._whole_header.select(list(self._tallies))
        for start, end in pairwise(self._run_starts):
            rows = self.file.read_rows(start, end)
            for place, tally in enumerate(self._tallies.values()):
                if start < tally.coded_rows:
                    rows[:, place] = tally.meanings.take(_codes(rows[:, place]))
            run = _table_of(rows, header)
            run.row_keys = self.keys.of(rows[:, -2], start) if self.keys else None
            yield start, run

    def _add(self, run: Instances) -> None:
        columns = [own.add(run.attributes[i], run.columns[i]) for i, own in self._tallies.items()]
        columns += [self.keys.add_run(run)] if self.keys else []
        self.file.write_rows(len(self), np.array([*columns, run.weights]).T)
        self._run_starts.append(len(self) + len(run))
        target = self._tallies.get(self._class)
        if target and self._class_is_open and len(target.codes) > _MANY_CLASSES:
            attribute, meanings = guessed_class(*target.labels(), repeats=target.counts)
            # Later rows may show whole numbers to be codes, so they stay labels while those fit.
            if attribute.is_numeric and (not attribute.is_guessed or self._excess_labels()):
                target.settle(attribute, meanings)
                self._roles.nominal.remove(self._class)
                self._roles.numeric.add(self._class)  # for the runs that are still to come
                self._class_is_open = False
        if cause := self._excess_labels():
            raise ClcentroidError(f"{self._source}: {cause}")

    def _excess_labels(self) -> str | None:
        """If the labels do not fit in memory, the cause and the remedy."""
        tallies = self._tallies | ({self.keys.index: self.keys} if self.keys else {})
        counts = {index: len(tally.codes) for index, tally in tallies.items()}
        if sum(counts.values()) * LABEL_BYTES <= self._budget.table_bytes:
            return None
        name = tallies[index := max(counts, key=counts.__getitem__)].attribute.name
        advice = "if it is an identifier, give --ignore"
        if self.keys and index == self.keys.index:
            advice = "give the times as dates or numbers"
        if index == self._class:
            word = name if name.isidentifier() and name not in ("first", "last") else index + 1
            advice = f"--numeric {word} (in Python, numeric=[{quoted(name)}]) makes it a regression"
        cause = f"{quoted(name)} has {counts[index]:,} labels or more"
        return f"{cause}, too many for {size_text(self._budget.total)} of memory; {advice}"

    def _settle(self) -> None:
        header, tallies = self._whole_header, self._tallies
        attributes = list(header.attributes)
        for index, tally in tallies.items():
            if index == self._class and self._class_is_open:
                tally.settle(*guessed_class(*tally.labels(), repeats=tally.counts))
            elif tally.attribute.is_nominal:
                tally.settle(*tally.labels())
            attributes[index] = tally.attribute
        whole = Instances(attributes, class_index=self._class, relationname=header.relationname)
        self._whole_header, whole.source = whole, header.source
        if self._table.is_inferred:
            warn_about_labels(whole, len(self), lambda i: tallies[i].present if i in tallies else 0)
        empty = {index for index, tally in tallies.items() if not tally.present}
        self.header = with_empty_marked(whole, empty).without(self._roles.ignored)


class _Tally:
    """What the runs show of one column. On disk, its labels are numbered as they first come."""

    meanings: Floats  # of the codes in the first `coded_rows`, once the attribute is settled

    def __init__(self, attribute: Attribute) -> None:
        self.attribute, self._runs_agree = attribute, True
        self.rows = self.coded_rows = 0
        self.present = 0  # values that are not missing
        self.codes: dict[str, int] = {}
        self.counts = np.zeros(0, np.intp)  # of each code's rows

    def add(self, attribute: Attribute, column: Column) -> Floats:
        """The column as it goes to disk. A run without any value has no say in the type."""
        present = len(column) - int(np.count_nonzero(is_missing(column)))
        self._runs_agree &= not self.rows or attribute == self.attribute
        if not self.rows or (present and not self.present):
            self.attribute = attribute
        self.rows, self.present = self.rows + len(column), self.present + present
        if not attribute.is_nominal:
            return column
        codes = [self.codes.setdefault(label, len(self.codes)) for label in attribute.values]
        self.counts = np.pad(self.counts, (0, len(self.codes) - len(self.counts)))
        self.counts[codes] += np.bincount(column[column >= 0], minlength=len(codes))
        return np.array([*codes, np.nan]).take(column)

    def labels(self) -> Pair:
        """The attribute as `concatenate` would make it, and the index of each code's label."""
        attribute = self.attribute
        if not self._runs_agree:
            labels = tuple(sorted(self.codes, key=label_order))
            attribute = replace(attribute, values=labels, is_ordered=False)
        return attribute, np.fromiter(map(attribute.index_of, self.codes), np.int32)

    def settle(self, attribute: Attribute, meanings: Column) -> None:
        self.attribute, self.meanings = attribute, np.append(meanings, np.nan)
        self.coded_rows, self.codes = self.rows, {}


class _KeyTally(_Tally):
    """Groups or times as numbers that mean the same in every run."""

    def __init__(self, key: KeyAttribute, header: Instances) -> None:
        self.kind, self.index = key.kind, key.position(header)
        super().__init__(header.attributes[self.index])
        check_key_type(self.kind, self.attribute)

    def add_run(self, run: Instances) -> Floats:
        attribute, _ = pair = run.attributes[self.index], run.columns[self.index]
        if self.kind == "time":
            return self.add(*(as_labels(*pair) if attribute.type == "string" else pair))
        # A hash needs no list of the groups. Two that share one merely stay together.
        texts = exact_texts(*pair, run.remainders.get(attribute.name)).dictionary_encode()
        hashes = [crc32(text.encode()) for text in texts.dictionary.to_pylist()]
        return self.add(Attribute(attribute.name), spread(np.array([*hashes, np.nan]), texts))

    def of(self, column: Floats, before: int) -> RowKeys:
        """From what `add_run` returned, once all runs are added."""
        if self.kind == "group":
            own = (1 << 32) + before + np.arange(len(column))
            values = np.where(np.isnan(column), own, column).astype(np.intp)
        else:
            column = self._times.take(_codes(column)) if self.attribute.is_nominal else column
            bits = np.abs(column).view(np.int64) >> 2  # they are in the order of the numbers
            values = (1 << 61) + np.where(column < 0, -bits, bits)
            values[np.isnan(column)] = UNKNOWN_TIME
        return RowKeys(self.kind, self.attribute.name, values)

    @cached_property
    def _times(self) -> Floats:
        """Of each label's code."""
        times, used = np.full(len(self.codes) + 1, np.nan), np.flatnonzero(self.counts)
        times[used] = in_time(list(compress(self.codes, self.counts)), self.attribute.name)
        return times


def _runs(blocks: Iterable[Instances], most_bytes: int) -> Iterator[Instances]:
    """The reader's blocks, joined or cut to about this size when dense."""
    held, size = list[Instances](), 0
    for block in blocks:
        # The file holds zeros too, so a block of such rows would be too short to learn from.
        width = block.num_attributes
        if width > _WIDE and stored_values(block) < _LEAST_DENSITY * width * len(block):
            raise NotEnoughMemoryError(
                f"{block.source} does not fit, and sparse rows of {width:,} attributes cannot be "
                "read in blocks; allow more memory, or use fewer rows"
            )
        step = max(most_bytes // (row_bytes := 8 * (width + 1)), 1)
        for first in range(0, len(block), step):
            held.append(part := block if len(block) <= step else block[first : first + step])
            size += max(len(part) * row_bytes, table_bytes(part))
            if size >= most_bytes:
                run, held, size = concatenate(held), [], 0
                yield run
    if held:
        yield concatenate(held)


class DiskBlocks(Sequence[Instances]):
    """Tables with one header and about one size, read on demand. The first has every class."""

    _keys: RowKeys | None = None  # without values: those lie before the weights, bit for bit
    _cuts: Ints | None = None  # with groups, runs × blocks + 1: where each block's share starts

    def __init__(
        self, runs: Iterable[Instances], header: Instances, file: RowFile, most_rows: int, seed: int
    ) -> None:
        """`runs` may come from `file` itself, since no row is written beyond those read."""
        self.header, self._file, self._seed = header, file, seed
        starts, classes = [0], np.empty(0, np.int32)
        for number, run in enumerate(runs):
            order, columns = self._shuffled(len(run), 0, number), list(run.columns)
            if run.row_keys:
                self._keys = run.row_keys[order[:0]]
                columns.append(run.row_keys.values.view(np.float64))
            file.write_rows(starts[-1], np.array([*columns, run.weights]).T[order])
            starts.append(starts[-1] + len(run))
            if header.class_attribute.is_nominal:
                classes = np.union1d(classes, run.classes)
        self.rows, self._run_starts = starts[-1], np.array(starts)
        self._count = -(-self.rows // most_rows)
        self._numbers = range(self._count)
        if self._keys and self._keys.kind == "group" and self._count > 1:
            self._keep_groups_together()
        if len(classes):
            self._bring_forward(classes)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = copy.copy(self)
            part._numbers = self._numbers[index]
            return part
        rows = self._shares(number := self._numbers[index], self._file.read_rows)
        block = _table_of(rows := rows[self._shuffled(len(rows), 1, number)], self.header)
        block.row_keys = self._keys and replace(self._keys, values=_keys_in(rows))
        return clipped(block)  # the header gets its bounds only once all rows are written

    def _shuffled(self, count: int, *purpose: int) -> Ints:
        return np.random.default_rng([self._seed, *purpose]).permutation(count)

    def _shares(self, number: int, of_span: Callable[[int, int], Column]) -> Column:
        """`of_span` of a block's share of each run, joined. Rows are as if dealt in turn."""
        if self._cuts is not None:
            cuts = self._cuts[:, number : number + 2].T
        else:
            rounds, rest = np.divmod(self._run_starts, self._count)
            cuts = np.diff([rounds * n + np.minimum(rest, n) for n in (number, number + 1)])
        return np.concatenate(list(map(of_span, *(self._run_starts[:-1] + cuts).tolist())))

    def _keep_groups_together(self) -> None:
        """Sorts each run by its groups' blocks. Large groups stay spread over all of them."""
        spans, sizes = list(pairwise(self._run_starts.tolist())), np.zeros(_BUCKETS, np.intp)
        for start, end in spans:
            np.add.at(sizes, _keys_in(self._file.read_rows(start, end)) % _BUCKETS, 1)
        is_large = sizes * LEAST_GROUPS * self._count > self.rows
        ends = (sizes * ~is_large)[order := self._shuffled(_BUCKETS, 3)].cumsum()
        owners = (ends * self._count // (ends[-1] + 1))[np.argsort(order)]
        self._cuts = np.zeros((len(spans), self._count + 1), np.int32)
        for cuts, (start, end) in zip(self._cuts, spans, strict=True):
            buckets = _keys_in(rows := self._file.read_rows(start, end)) % _BUCKETS
            own = np.where(is_large[buckets], np.arange(start, end) % self._count, owners[buckets])
            self._file.write_rows(start, rows[np.argsort(own, kind="stable")])
            cuts[1:] = np.bincount(own, minlength=self._count).cumsum()

    def _bring_forward(self, classes: Ints) -> None:
        """A row of each class that the first block lacks trades places with one it can spare."""
        file, column = self._file, self.header.class_index
        own = self._shares(0, file.read_rows)[:, column]
        if len(classes) > len(own):
            raise ClcentroidError(
                f"{self.header.source}: the class {quoted(self.header.class_attribute.name)} has "
                f"{len(classes):,} labels, but a block has only {len(own):,} rows; allow more "
                "memory, or give --numeric if they are numbers"
            )
        present, firsts = np.unique(own, return_index=True)
        spare = np.delete(self._shares(0, np.arange), firsts)
        lacking, spares = np.setdiff1d(classes, present), iter(spare[self._shuffled(len(spare), 2)])
        for number in range(1, self._count):
            if not len(lacking):
                break
            rows, places = self._shares(number, file.read_rows), self._shares(number, np.arange)
            found, _, where = np.intersect1d(lacking, rows[:, column], return_indices=True)
            for place, row, other in zip(places[where], rows[where], spares, strict=False):
                file.write_rows(place, file.read_rows(other, other + 1))
                file.write_rows(other, row)
            lacking = np.setdiff1d(lacking, found)
