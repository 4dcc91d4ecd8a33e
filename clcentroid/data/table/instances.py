"""The table that everything else reads: columns, their attributes, and row weights."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.arrays import Ints, Mask
from clcentroid.data import limits
from clcentroid.data.columns.attribute import MISSING_VALUES, Attribute, Column, is_missing
from clcentroid.data.columns.sparse_columns import SparseColumns, fits_matrix, nominal_mask
from clcentroid.data.columns.values import format_column
from clcentroid.data.interop import objects
from clcentroid.data.interop.named import array_columns, named_columns
from clcentroid.data.table.contents import Contents, dense_contents, sparse_contents
from clcentroid.data.table.names import Names, find_attribute, from_start
from clcentroid.data.table.splits import RowKeys
from clcentroid.errors import ClcentroidError, listed, quoted
from clcentroid.threads import side_by_side

Rows = slice | Sequence[int] | Ints | Mask


def _checked_column(attribute: Attribute, values: ArrayLike) -> Column:
    missing, is_nominal = MISSING_VALUES[attribute.type], attribute.type == "nominal"
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(values.mask, missing, values)
        column = np.asarray(values, None if is_nominal else missing.dtype)
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"attribute {quoted(attribute.name)}: {error}") from error
    if column.ndim != 1:
        need = f"one value per row, not shape {column.shape}"
    elif is_nominal and column.size and not _are_codes(column, attribute):
        need = "the indices of its labels, or -1 for missing"
    else:
        return read_only(column.astype(missing.dtype, copy=False))
    raise ClcentroidError(f"attribute {quoted(attribute.name)} needs {need}")


def _are_codes(column: Column, attribute: Attribute) -> bool:
    return column.dtype.kind in "iu" and -1 <= column.min() <= column.max() < attribute.num_values


def _checked_sparse(attributes: Sequence[Attribute], columns: SparseColumns) -> SparseColumns:
    """The matrix is our own work, but a caller may have given it to other attributes."""
    matrix, is_nominal, held = columns.matrix, nominal_mask(attributes), list(columns.dense)
    is_unfit = (is_nominal != columns.is_nominal) | ~np.array(list(map(fits_matrix, attributes)))
    is_unfit[held] = False
    if np.delete(is_nominal, held).any():
        sizes, places = np.array([attribute.num_values for attribute in attributes]), matrix.indices
        is_unfit[places[is_nominal[places] & (matrix.data >= sizes[places])]] = True
    if unfit := np.flatnonzero(is_unfit).tolist():  # converted or refused, as any column is
        matrix = matrix.copy()
        matrix.data[is_unfit[matrix.indices]] = 0
        matrix.eliminate_zeros()
    given = {**columns.dense, **{index: columns[index] for index in unfit}}
    dense = {index: _checked_column(attributes[index], own) for index, own in given.items()}
    return SparseColumns(matrix, is_nominal, dense)


def checked_weights(values: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    try:
        weights = np.ones(rows) if values is None else np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ClcentroidError(f"row weights: {error}") from error
    if weights.shape != (rows,):
        raise ClcentroidError(f"{rows} rows need {rows} weights, not shape {weights.shape}")
    if np.ma.is_masked(values) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ClcentroidError("row weights must be finite and not negative")
    return read_only(weights)


def read_only(array: Column) -> Column:
    view = array.view()
    view.setflags(write=False)
    return view


class _RowError(ClcentroidError, IndexError):
    pass


class Instances:
    """A read-only table. `Attribute` says how each type of column is stored.

    `class_index` counts from 0, or from the end when negative; None means no class.
    A table of sparse data holds only the values that are not zero, and makes each of its
    `columns` when that is asked for.
    """

    row_keys: RowKeys | None = None  # if validation is to go by group or by time
    remainders: Mapping[str, Column] = {}  # what the doubles lack of long whole numbers, by name
    _given_names: Sequence[str] = ()  # if some attributes have been left out

    def __init__(
        self,
        attributes: Sequence[Attribute],
        columns: Sequence[ArrayLike] | None = None,
        *,
        weights: ArrayLike | None = None,
        class_index: int | None = -1,
        relationname: str = "data",
    ) -> None:
        self.attributes = tuple(attributes)
        self.relationname = relationname
        self.source = "the data"  # what messages call this table: its file, when it has one
        if not (names := self.attribute_names()):
            raise ClcentroidError("a table needs at least one attribute")
        if len(set(names)) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise ClcentroidError(f"two attributes are named {quoted(repeated)}")
        columns = [()] * len(names) if columns is None else columns
        if len(columns) != len(names):
            raise ClcentroidError(f"{len(columns)} columns for {len(names)} attributes")
        self.columns: Sequence[Column]
        if isinstance(columns, SparseColumns):
            self.columns = _checked_sparse(self.attributes, columns)
            lengths = sorted({columns.matrix.shape[0], *map(len, columns.dense.values())})
        else:
            self.columns = tuple(map(_checked_column, self.attributes, columns))
            lengths = sorted({len(column) for column in self.columns})
        if len(lengths) > 1:
            raise ClcentroidError(f"columns differ in length: {lengths[0]} and {lengths[-1]} rows")
        self.weights = checked_weights(weights, lengths[0])
        self.class_index = None if class_index is None else self.index_of(class_index)

    @staticmethod
    def from_arrays(
        X: Any,  # noqa: N803 - the name that scikit-learn users know
        y: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        numeric_class: bool | None = None,
        text: Names | None = (),
    ) -> Instances:
        """Rows × attributes `X` and one class per row. Columns keep their names.

        Those of a bare array are named x1, x2, ...
        `numeric_class` says whether whole numbers in `y` are numbers or labels, if they do not.
        The attributes in `text` are trained on as bags of words.
        """
        if hasattr(X, "tocsr"):
            if _each_of(text):
                raise ClcentroidError("a sparse matrix holds no text")
            return _table_of(sparse_contents(X, names, y, numeric_class), weights)
        given = (named_columns(X) or array_columns(X)).without_index()
        given = given if names is None else given.renamed(names)
        return _table_of(dense_contents(given, None, y, numeric_class, _each_of(text)), weights)

    @staticmethod
    def from_frame(
        frame: Any,
        class_attribute: Hashable = -1,
        *,
        weights: ArrayLike | None = None,
        numeric_class: bool | None = None,
        text: Names | None = (),
    ) -> Instances:
        """Any table with named columns, such as a pandas or Polars frame, or a dictionary.

        Text, category and Boolean columns become nominal attributes.
        `numeric_class` says whether a class of whole numbers is numeric, if they do not.
        The columns in `text` are trained on as bags of words.
        """
        if (named := named_columns(frame)) is None:
            needed = "a DataFrame or another table with named columns"
            raise ClcentroidError(f"from_frame needs {needed}, not {type(frame).__name__}")
        rows, texts = named.without_index(class_attribute), _each_of(text)
        return _table_of(dense_contents(rows, class_attribute, None, numeric_class, texts), weights)

    @staticmethod
    def from_arff_dict(dictionary: Mapping[str, Any]) -> Instances:
        """What liac-arff's `load` returns, dense or sparse, with labels or their indices."""
        attributes, columns = objects.dictionary_columns(dictionary)
        return Instances(attributes, columns, relationname=dictionary.get("relation", "data"))

    def to_arff_dict(self) -> dict[str, Any]:
        """What liac-arff's `dump` takes. Dates become text."""
        if (self.weights != 1).any():
            raise ClcentroidError("liac-arff's dictionaries cannot hold row weights")
        self._check_fits_dense(bytes_per_value=56)
        return objects.to_dictionary(self.relationname, self.attributes, self.columns)

    def to_frame(self) -> Any:
        """A pandas frame, with categories for nominal attributes. It holds no row weights."""
        self._check_fits_dense(bytes_per_value=16)
        return objects.frame_of(self.attributes, self.columns)

    @property
    def num_instances(self) -> int:
        return len(self.weights)

    @property
    def num_attributes(self) -> int:
        return len(self.attributes)

    @property
    def class_attribute(self) -> Attribute:
        return self.attributes[self._class_position()]

    @property
    def classes(self) -> Column:
        """The class column: each row's label index or number, -1 or NaN where it is missing."""
        return self.columns[self._class_position()]

    @property
    def num_classes(self) -> int:
        return self.class_attribute.num_values

    @property
    def predictors(self) -> list[int]:
        """The positions of all attributes but the class."""
        return [index for index in range(self.num_attributes) if index != self.class_index]

    def attribute(self, index: int) -> Attribute:
        return self.attributes[self.index_of(index)]

    def attribute_by_name(self, name: str) -> Attribute:
        return self.attributes[self.index_of(name)]

    def attribute_names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    def given_names(self) -> list[str]:
        """Of the columns as the user gave them, with any that are ignored or are the group."""
        return list(self._given_names or self.attribute_names())

    def index_of(self, attribute: str | int) -> int:
        """The position of an attribute given by name or by (possibly negative) position."""
        if not isinstance(attribute, str):
            return from_start(attribute, self.num_attributes, self.source)
        if attribute in (positions := self._positions):
            return positions[attribute]
        return find_attribute(self.attribute_names(), attribute, self.source)

    def values(self, attribute: str | int) -> NDArray[np.float64]:
        """A numeric or nominal column as Weka holds it: floats, NaN where missing."""
        column = self.columns[self.index_of(attribute)]
        if column.dtype == object:
            raise ClcentroidError(f"attribute {attribute!r} is neither numeric nor nominal")
        return np.where(is_missing(column), np.nan, column)

    def to_numpy(self) -> NDArray[np.float64]:
        """`values` of every attribute, as rows × attributes."""
        self._check_fits_dense(bytes_per_value=8)
        if isinstance(self.columns, SparseColumns):
            values = self.columns.matrix.toarray()
            for index in self.columns.dense:
                values[:, index] = self.values(index)
            return values
        return np.column_stack([self.values(index) for index in range(self.num_attributes)])

    def with_class(self, attribute: str | int | None) -> Instances:
        """The same table with another class attribute."""
        table = copy.copy(self)
        table.class_index = None if attribute is None else self.index_of(attribute)
        return table

    def with_columns(
        self, attributes: Sequence[Attribute], columns: Sequence[Column], class_index: int | None
    ) -> Instances:
        """The same rows and weights, described by other attributes."""
        table = Instances(attributes, columns, weights=self.weights, class_index=class_index)
        table.relationname, table.source = self.relationname, self.source
        table.row_keys, table.remainders = self.row_keys, self.remainders
        table._given_names = self._given_names
        return table

    def select(self, indices: Sequence[int]) -> Instances:
        """Only these attributes, in this order."""
        kept = list(indices)
        if isinstance(self.columns, SparseColumns):
            columns: Sequence[Column] = self.columns.of_columns(kept)
        else:
            columns = [self.columns[index] for index in kept]
        class_index = kept.index(self.class_index) if self.class_index in kept else None
        table = self.with_columns([self.attributes[index] for index in kept], columns, class_index)
        table._given_names = ()
        return table

    def without(self, indices: Collection[int]) -> Instances:
        """All other attributes. Unlike after `select`, these still count among `given_names`."""
        table = self.select([index for index in range(self.num_attributes) if index not in indices])
        table._given_names = self.given_names()
        return table

    def header(self) -> Instances:
        """The same attributes, without rows."""
        header = self[np.empty(0, np.intp)]  # unlike a slice, this keeps no hold on the data
        header.row_keys = None
        return header

    def class_code(self, wanted: int | str) -> int:
        """The index of a class given by label or by index."""
        target = self.class_attribute
        code = target.index_of(wanted) if isinstance(wanted, str) else wanted
        if not 0 <= code < target.num_values:
            known = listed(target.values)
            raise ClcentroidError(f"there is no class {wanted!r}; there are {known}")
        return code

    def __len__(self) -> int:
        return self.num_instances

    @overload
    def __getitem__(self, rows: int | np.integer[Any]) -> Instance: ...
    @overload
    def __getitem__(self, rows: Rows) -> Instances: ...
    def __getitem__(self, rows: int | np.integer[Any] | Rows) -> Instance | Instances:
        if isinstance(rows, int | np.integer):
            return Instance(self[[int(rows)]])
        try:
            if (weights := self.weights[rows]).ndim != 1:
                raise IndexError("give a slice, a mask or a list of positions")
        except IndexError as error:
            is_column = isinstance(rows, str | tuple)
            hint = "; for a column, use values(name)" if is_column else f" ({error})"
            raise _RowError(f"these are not rows of a table of {len(self)}{hint}") from None
        if isinstance(self.columns, SparseColumns):
            table = self._with_rows(self.columns.of_rows(np.arange(len(self))[rows]), weights)
        else:
            cells = 0 if isinstance(rows, slice) else len(weights)  # that each column copies
            table = self._with_rows([*side_by_side(itemgetter(rows), self.columns, cells)], weights)
        table.row_keys = self.row_keys and self.row_keys[rows]
        table.remainders = {name: own[rows] for name, own in self.remainders.items()}
        return table

    def __iter__(self) -> Iterator[Instance]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        size = f"{self.num_instances} rows, {self.num_attributes} attributes"
        return f"<Instances {self.relationname!r}: {size}>"

    def _repr_html_(self) -> str:
        return objects.table_html(self)

    def _with_rows(self, columns: Sequence[Column], weights: NDArray[np.float64]) -> Instances:
        """Other rows under this header, for values that have passed the checks already."""
        table = copy.copy(self)
        is_sparse = isinstance(columns, SparseColumns)
        table.columns = columns if is_sparse else tuple(map(read_only, columns))
        table.weights, table.remainders = read_only(weights), {}
        return table

    def _check_fits_dense(self, bytes_per_value: int) -> None:
        if isinstance(self.columns, SparseColumns):
            needed = len(self) * self.num_attributes * bytes_per_value
            work = f"{self.source} is sparse, and all its values"
            limits.check_memory(needed, work, "take some rows or attributes at a time")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {attribute.name: index for index, attribute in enumerate(self.attributes)}

    def _class_position(self) -> int:
        if self.class_index is None:
            raise ClcentroidError(f"{self.source} has no class attribute")
        return self.class_index


def _each_of(names: Any) -> list[Any]:
    return [] if names is None else [names] if np.isscalar(names) else list(names)


def _table_of(contents: Contents, weights: ArrayLike | None) -> Instances:
    attributes, columns, class_index, remainders = contents
    table = Instances(attributes, columns, weights=weights, class_index=class_index)
    table.remainders = remainders
    return table


class Instance:
    """One row, for Weka's per-row calls."""

    def __init__(self, table: Instances) -> None:
        self.table = table

    @property
    def values(self) -> NDArray[np.float64]:
        row: NDArray[np.float64] = self.table.to_numpy()[0]
        return row

    @property
    def weight(self) -> float:
        return float(self.table.weights[0])

    def get_value(self, index: int) -> float:
        return float(self.table.values(index)[0])

    def get_string_value(self, index: int) -> str:
        texts = format_column(self.table.attribute(index), self.table.columns[index])
        return str(texts.fill_null("?")[0])

    def is_missing(self, index: int) -> bool:
        return bool(is_missing(self.table.columns[self.table.index_of(index)])[0])

    def __repr__(self) -> str:
        return ",".join(map(self.get_string_value, range(self.table.num_attributes)))


def result_table(name: str, columns: Mapping[Any, Any], texts: Sequence[str] = ()) -> Instances:
    """Without a class. A column goes by its attribute, or by its name if it has numbers or text."""
    known = {text: Attribute(text, "string") for text in texts}
    own = [known.get(one, Attribute(one)) if isinstance(one, str) else one for one in columns]
    return Instances(own, list(columns.values()), class_index=None, relationname=name)


def records(table: Instances) -> list[dict[str, Any]]:
    names = table.attribute_names()
    return [dict(zip(names, row, strict=True)) for row in zip(*table.columns, strict=True)]
