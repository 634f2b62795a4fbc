#!/usr/bin/env python3
"""The cluster job on DuckDB, on all cores: grid_join.py FILE. It prints what `throng run --set EVERY=5s` must.

As the peer on SciPy does, it leans on each node reporting once in each period, with no accuracy. Neighbours are counted
by a join of each point with the nine cells around it. SQL has no good way to pick the heads, so Python does that.
"""

import json
import math
import sys
from collections import defaultdict
from itertools import groupby, product

import duckdb  # type: ignore[import-not-found, import-untyped, unused-ignore]

RADIUS, D, CN, EVERY = 6_371_008.8, 50.0, 20, 5_000
CHORD = 2 * RADIUS * math.sin(D / (2 * RADIUS))

# A cell is a little over D in both directions, wherever in the file it lies.
POINTS = f"""
create table points as
with fixes as (from read_csv($1)), scale as (select cos(radians(max(abs(lat)))) as narrowing from fixes)
select id, lat, lon, (ts // {EVERY} + 1) * {EVERY} as instant,
       {RADIUS} * cos(radians(lat)) * cos(radians(lon)) as x,
       {RADIUS} * cos(radians(lat)) * sin(radians(lon)) as y,
       {RADIUS} * sin(radians(lat)) as z,
       (ts // {EVERY} % 1024 << 48)
         + (floor(radians(lat + 90) * {RADIUS / D / 1.001})::bigint << 24)
         + floor(radians(lon + 180) * narrowing * {RADIUS / D / 1.001})::bigint as cell
from fixes, scale
order by cell"""

AROUND = [(row << 24) + column for row, column in product((-1, 0, 1), repeat=2)]

CANDIDATES = f"""
with probes as (select rowid as point, x, y, z, cell + unnest({AROUND}) as cell from points),
counts as (
  select point, count(*) - 1 as neighbors
  from probes as a join points as b using (cell)
  where (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z) <= {CHORD**2}
  group by point
  having neighbors > {CN})
select instant, id, lat, lon, neighbors, cell, x, y, z
from counts join points on points.rowid = point
order by instant, neighbors desc, id"""


def main() -> None:
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    database.execute(POINTS, [sys.argv[1]])
    for instant, candidates in groupby(database.execute(CANDIDATES).fetchall(), key=lambda row: row[0]):
        heads, heads_around = [], defaultdict[int, list[list[float]]](list)
        for _, name, lat, lon, neighbors, cell, *place in candidates:
            if not any(math.dist(place, head) <= CHORD for head in heads_around[cell]):
                heads.append({"id": name, "lat": lat, "lon": lon, "neighbors": neighbors})
                for step in AROUND:
                    heads_around[cell + step].append(place)
        print(json.dumps({"type": "ClusterList", "at": instant, "event": {"clusters": heads}}))


if __name__ == "__main__":
    main()
