#!/usr/bin/env python3
"""The cluster job on DuckDB, on all cores: grid_join.py FILE. It prints what `throng run --set EVERY=5s` must.

As the peer on SciPy does, it leans on each node reporting once in each period, with no accuracy. Neighbours are counted
by a hash join of each point with the cells around it. SQL has no good way to pick the heads, so NumPy does that.
"""

import json
import math
import sys
from collections import defaultdict
from itertools import product

import duckdb  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np

RADIUS, D, CN, EVERY = 6_371_008.8, 50.0, 20, 5_000
CHORD = 2 * RADIUS * math.sin(D / (2 * RADIUS))
HEAD = ("id", "lat", "lon", "neighbors")

# A cell is a little over D / REACH in both directions. At 2, a point meets 30 % fewer others than at 1.
REACH = 2
CELLS_PER_RADIAN = REACH * RADIUS / D / 1.001
STEPS = range(-REACH, REACH + 1)
ROWS_AROUND = [step << 24 for step in STEPS]
# Half of the cells around a point, and its own: each pair is met once, and counts for both.
ONWARD = [row + column for row, column in product(ROWS_AROUND, STEPS) if row + column >= 0]

# `points` is no table, because DuckDB gives a thread 122,880 rows of one, which would leave a crowd to one core.
# They are numbered in order of cell, so `one < other` only drops the mirrored pairs within a cell.
CANDIDATES = f"""
with fixes as materialized (from read_csv($1)),
scale as (select cos(radians(max(abs(lat)))) as narrowing from fixes),
placed as (
  select id, lat, lon, (ts // {EVERY} + 1) * {EVERY} as instant,
         {RADIUS} * cos(radians(lat)) * cos(radians(lon)) as x,
         {RADIUS} * cos(radians(lat)) * sin(radians(lon)) as y,
         {RADIUS} * sin(radians(lat)) as z,
         (ts // {EVERY} % 1024 << 48)
           + (floor(radians(lat + 90) * {CELLS_PER_RADIAN})::bigint << 24)
           + floor(radians(lon + 180) * narrowing * {CELLS_PER_RADIAN})::bigint as cell
  from fixes, scale),
points as materialized (select row_number() over ()::integer as point, * from (from placed order by cell)),
probes as (select point, x, y, z, cell + unnest({ONWARD}) as cell from points),
pairs as (
  select a.point as one, b.point as other
  from probes as a join points as b using (cell)
  where one < other
    and (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z) <= {CHORD**2}),
halves as (select coalesce(one, other) as point, count(*) as half from pairs group by grouping sets (one, other)),
counts as (select point, sum(half)::integer as neighbors from halves group by point having neighbors > {CN})
select instant, id, lat, lon, neighbors, cell, x, y, z
from points join counts using (point)
order by instant, neighbors desc, id"""


def main() -> None:
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    # The planner does not see that `unnest` multiplies the probes, and would make its hash table of those.
    database.execute("set disabled_optimizers = 'join_order,build_side_probe_side'")
    ranked = database.execute(CANDIDATES, [sys.argv[1]]).fetchnumpy()
    cells, places = np.asarray(ranked["cell"]), np.column_stack([np.asarray(ranked[axis]) for axis in "xyz"])
    by_cell = np.argsort(cells)
    sorted_cells, runs = cells[by_cell], np.add.outer(ROWS_AROUND, [-REACH, REACH + 1])

    # Each head takes the candidates around it, so Python's own work is for the heads alone.
    taken, heads = bytearray(len(cells)), defaultdict(list)
    marks, head = np.frombuffer(taken, bool), 0
    while (head := taken.find(0, head)) >= 0:
        around = np.concatenate([by_cell[start:end] for start, end in sorted_cells.searchsorted(cells[head] + runs)])
        marks[around[np.square(places[around] - places[head]).sum(axis=1) <= CHORD**2]] = True
        heads[int(ranked["instant"][head])].append({name: ranked[name].item(head) for name in HEAD})
    for instant, clusters in heads.items():
        print(json.dumps({"type": "ClusterList", "at": instant, "event": {"clusters": clusters}}))


if __name__ == "__main__":
    main()
