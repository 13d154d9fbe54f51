"""The packed graph collection that every other layer speaks. NumPy and numba only."""

from graphseer.graphs.collection import Graphs, Schema
from graphseer.graphs.strings import Strings

__all__ = ["Graphs", "Schema", "Strings"]
