"""Conditions on the text columns of an index, such as `2 <= gap <= 3` or `vendor = acme`."""

import operator
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphseer.errors import InputError
from graphseer.formats.numbers import read_measurements
from graphseer.graphs import Strings
from graphseer.search.library.catalog import Catalog

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SPELLINGS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!="})
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
_LIKE_A_NUMBER = r"^\s*[<>]?\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$"
_BETWEEN = re.compile(r"(?i)(?<=[^\s=])\s+between\s+([-+.]*\d\S*)\s+and\s+([-+.]*\d\S*)")
_SEVERAL = re.compile(r"(?i)\sor\s|\|\||(\sand\s|[,;&]).*[<>=]")
_EXAMPLE = "Write a filter like 'gap < 3', '2 <= gap <= 3' or 'vendor = acme'."


class _Condition(NamedTuple):
    column: str
    relation: str
    value: str


class _Numbers(NamedTuple):
    values: np.ndarray  # NaN where a cell holds none
    bounds: np.ndarray  # 1 for ">5" and -1 for "<5"


class Filters:
    """Finds the rows of one catalog that pass. Recent results are kept."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, graphs = catalog, catalog.graphs
        own = {name: text for name, text in graphs.columns.items() if not name.startswith("_")}
        self.columns: Mapping[str, Strings] = {"id": graphs.ids, **own}
        self.rows = lru_cache(8)(self._rows)
        self._numbers = lru_cache(8)(self._read_numbers)

    def _rows(self, filters: Sequence[str]) -> np.ndarray:
        passing = np.ones(len(self.catalog), bool)
        for text in filters:
            for condition in self._parse(text):
                passing &= self._passing(*condition)
        return self.catalog.rows[passing]

    def _parse(self, text: str) -> list[_Condition]:
        text = _BETWEEN.sub(r" = \1 .. \2", text.translate(_SPELLINGS).strip())
        parts = [self._conditions(part) for part in re.split(r"(?i)\s+(?:and|&&?)\s+", text)]
        if conditions := list(chain(*parts)) if all(parts) else self._conditions(text):
            return conditions
        raise InputError(
            f"The filter {text!r} names no column of the index, or no condition on it. "
            f"The columns are: {', '.join(self.columns)}. {_EXAMPLE}"
        )

    def _conditions(self, text: str) -> list[_Condition]:
        # A name may hold any character, so the known ones are looked for; as written, if possible.
        for name in sorted(self.columns, key=lambda name: (name not in text, -len(name))):
            before, after = r"(?:([^<>=]+?)\s*([<>]=?)\s*)?", r"\s*(?:([<>!=]=|[<>=])\s*(.*))?"
            found = re.fullmatch(f"""(?is){before}["'`]?{re.escape(name)}["'`]?{after}""", text)
            if not found or not (found[2] or found[3]):
                continue
            low, from_low, relation, value = found.groups()
            conditions = [_Condition(name, _MIRRORED[from_low], low)] if from_low else []
            ends = re.split(r"(?<!\.)\.\.(?!\.)", value or "")
            if relation in ("=", "==") and len(ends) == 2 and None not in map(_number, ends):
                conditions += map(_Condition, [name] * 2, (">=", "<="), ends)
            elif relation:
                conditions.append(_Condition(name, relation, value))
            return conditions
        return []

    def _passing(self, column: str, relation: str, written: str) -> np.ndarray:
        text = re.sub(r"""^(["'])(.*)\1$""", r"\2", written)
        number = _number(text)
        if relation not in _ORDER:
            equal = pc.equal(self._cells(column), text).to_numpy(zero_copy_only=False)
            if number is not None and column != "id":
                values, bounds = self._numbers(column)
                equal = equal | ((values == number) & (bounds == 0))
            elif text == written and not equal.any():
                self._refuse_if_mistyped(column, text)
            return ~equal if relation == "!=" else equal
        if number is None:
            raise _not_a_number(column, text)
        values, bounds = self._numbers(column)
        if np.isnan(values).all():
            raise InputError(f"The column {column!r} holds no numbers. Filter it with = or !=.")
        # A cell such as ">5" passes only if every value that it allows would.
        side = 1 if ">" in relation else -1
        beyond = (bounds == side) & (values == number)
        return (_ORDER[relation](values, number) & (bounds != -side)) | beyond

    def _refuse_if_mistyped(self, column: str, text: str) -> None:
        """Whatever follows = is a value, so a slip would pass no graph, or with != all."""
        if _SEVERAL.search(text):
            raise InputError(
                f"No graph's {column!r} is {text!r}. If that is one value, put it in quotes. "
                f"Only 'and' joins conditions, and the columns are: {', '.join(self.columns)}."
            )
        if column != "id" and any(map(str.isdigit, text)):
            cells = self._cells(column)
            numbers = pc.match_substring_regex(cells, _LIKE_A_NUMBER).true_count
            if 2 * numbers > pc.not_equal(cells, "").true_count:
                raise _not_a_number(column, text)

    def _cells(self, column: str) -> pa.Array:
        text = self.columns[column]
        cells = pa.LargeStringArray.from_buffers(
            len(text), *map(pa.py_buffer, (text.ptr, text.data))
        )
        return cells.take(self.catalog.rows) if len(self.catalog.removed) else cells

    def _read_numbers(self, column: str) -> _Numbers:
        """Each source has its own decimal mark."""
        cells, sources = self._cells(column), self.catalog.sources
        is_plain = pc.match_substring_regex(cells, _PLAIN_NUMBER)
        plain = pc.if_else(is_plain, cells, None).cast(pa.float64())
        values = plain.to_numpy(zero_copy_only=False, writable=True)
        bounds = np.zeros(len(cells), np.int8)
        starts = self.catalog.rows.searchsorted([source.first for source in sources]).tolist()
        for source, start, end in zip(sources, starts, [*starts[1:], len(cells)], strict=True):
            own = cells[start:end]
            others = pc.unique(own.filter(pc.invert(is_plain[start:end]))).to_pylist()
            if not source.decimal_comma and not any(map(_has_number, others)):
                continue
            coded = own.dictionary_encode()
            distinct, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
            found = read_measurements(distinct, source.decimal_comma)
            if found.ambiguous:
                row = self.catalog.rows[start + np.isin(codes, found.ambiguous).argmax()]
                raise InputError(
                    f"In the column {column!r}, {self.columns[column][row]!r} (id "
                    f"{self.columns['id'][row]!r}) may have a decimal mark or a thousands "
                    "separator. Index the column with plain numbers."
                )
            values[start:end], bounds[start:end] = found.values[codes], found.bounds[codes]
        # A source of only words such as "inactive" can't know that others hold measurements.
        if len(sources) > 1 and not np.isin(values[~np.isnan(values)], (0, 1)).all():
            values[pc.utf8_is_alpha(pc.utf8_trim_whitespace(cells)).to_numpy(False)] = np.nan
        return _Numbers(values, bounds)


def _not_a_number(column: str, text: str) -> InputError:
    return InputError(f"The filter on {column!r} needs a number, not {text!r}. {_EXAMPLE}")


def _has_number(cell: str) -> bool:
    """Or a word for yes or no."""
    return bool(cell) and (
        any(map(str.isdigit, cell)) or not np.isnan(read_measurements([cell]).values[0])
    )


def _number(text: str) -> float | None:
    if re.fullmatch(_PLAIN_NUMBER, text.strip()):
        return float(text)
    found = read_measurements([text])
    is_number = (
        any(map(str.isdigit, text)) and not np.isnan(found.values[0]) and not found.bounds[0]
    )
    return float(found.values[0]) if is_number else None
