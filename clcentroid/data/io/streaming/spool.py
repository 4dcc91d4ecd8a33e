"""The first pass: the rows go to disk, and what they show settles the header."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise
from zlib import crc32

import numpy as np
import pyarrow as pa

from clcentroid.arrays import Floats
from clcentroid.data.checks import with_empty_marked
from clcentroid.data.columns.attribute import Attribute, Column, Pair, codes_of, is_missing
from clcentroid.data.columns.numbers import exact_texts
from clcentroid.data.columns.values import spread
from clcentroid.data.interop.classes import guessed_class
from clcentroid.data.interop.frames import as_labels, label_order
from clcentroid.data.io.loading import OpenTable, retyped, warn_about_labels
from clcentroid.data.io.streaming.storage import Budget, RowFile, table_of
from clcentroid.data.table.groups import KeyAttribute, check_key_type, in_time
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.sparse import LABEL_BYTES, stored_values, table_bytes
from clcentroid.data.table.splits import UNKNOWN_TIME, RowKeys
from clcentroid.errors import ClcentroidError, log, quoted
from clcentroid.files import TEMPORARY_ADVICE, writing_temporary_files
from clcentroid.memory import NotEnoughMemoryError, size_text

_MANY_CLASSES = 1000  # a class that looks numeric with so many values is settled at once
_WIDE, _LEAST_DENSITY = 2000, 0.05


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
                    rows[:, place] = tally.meanings.take(codes_of(rows[:, place]))
            run = table_of(rows, header)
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
            column = self._times.take(codes_of(column)) if self.attribute.is_nominal else column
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
