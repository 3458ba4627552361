"""What the kernels that loop over a stack of samples share.

Sample s has the rows bounds[s] : bounds[s + 1]. Its record is a NamedTuple of floats, stored as
column s of a matrix. So `Record(*matrix)` names the same fields, each an array over the samples.
"""

from typing import Any

from fastgof._kernels.jit import Bytes, Floats, IntMatrix, Ints, OutMatrix, inline

Field = Any  # of a record: a float in a kernel, and an array outside
Rows = tuple[Bytes, Floats, Floats, Ints]  # outcomes, weights or none, scores, and bounds
SortedRows = tuple[Floats, Floats, Floats, Ints]  # ascending scores, events, trials, and bounds
# Lines of the groups' sizes, observed and expected events, and cuts; and each sample's span there.
Tables = tuple[OutMatrix, IntMatrix]


@inline
def sample_of(rows: Any, s: int) -> Any:
    """One sample's three columns, from `Rows` or `SortedRows`."""
    start, stop = rows[3][s], rows[3][s + 1]
    return rows[0][start:stop], rows[1][start:stop], rows[2][start:stop]


@inline
def table_of(tables: Tables, s: int) -> tuple[Floats, Floats, Floats, Floats]:
    lines, own = tables[0], slice(tables[1][s, 0], tables[1][s, 1])
    return lines[0][own], lines[1][own], lines[2][own], lines[3][own]


@inline
def store(records: OutMatrix, s: int, record: tuple[float, ...]) -> None:
    for field in range(len(record)):
        records[field, s] = record[field]
