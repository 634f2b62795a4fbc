"""Writes the Parquet files beside it, each with the three reports of `tests/command/formats.rs`.

It needs pandas, pyarrow, geopandas, polars and duckdb. The tests do not, as the files are kept.
"""

import os
from pathlib import Path

import duckdb
import geopandas
import polars
import pyarrow
import pyarrow.parquet

ROWS = """(values
  ('7', timestamptz '2023-11-14 22:13:20.25Z', 10.5, -20.25, 1.5, 'Sé'),
  ('8', timestamptz '2023-11-14 22:13:22Z', 11.5, -21.25, null, null),
  ('7', timestamptz '2023-11-14 22:13:21Z', 12.5, -22.25, 0, '=1')
) as reports(id, ts, lat, lon, speed, route)"""


def main() -> None:
    os.chdir(Path(__file__).parent)
    duckdb.sql("set timezone = 'UTC'")
    duckdb.sql(f"copy (from {ROWS}) to 'duckdb-decimals.parquet' (compression zstd)")
    duckdb.sql(f"""copy (
      select {{id: id::uinteger}} as vehicle, ts::date as date, ts::timestamp::time as time, uuid() as trace,
        {{latitude: lat::decimal(30, 9), longitude: lon::float, speed: speed}} as position, route as route_id,
        [[1], null, []] as lists, map {{'a': 1}} as tags, interval 1 day as age
      from {ROWS}) to 'duckdb-nested.parquet' (parquet_version v2)""")
    duckdb.sql("""copy (from (values
      (1000, [{x: 1.5, tags: ['a', null]}, null, {x: null, tags: []}], {x: 2, tags: null::text[]}),
      (2000, [], null),
      (3000, null, {x: null, tags: ['b']})
    ) as tours(ts_ms, stops, home)) to 'tours.parquet'""")

    frame = duckdb.sql(f"from {ROWS}").df().astype({"route": "category", "ts": "datetime64[ns, America/Sao_Paulo]"})
    frame.rename(columns={"ts": "timestamp"}).set_index("timestamp").to_parquet("pandas.parquet", row_group_size=2)
    table = pyarrow.Table.from_pandas(frame).replace_schema_metadata()
    pyarrow.parquet.write_table(
        table, "spark.parquet", flavor="spark", compression="gzip", store_schema=False, use_dictionary=False
    )
    pyarrow.parquet.write_table(table, "brotli.parquet", compression="brotli")
    polars.from_pandas(frame).write_parquet("polars.parquet", compression="lz4")

    points = geopandas.points_from_xy(frame.pop("lon"), frame.pop("lat"), crs=4326)
    shapes = geopandas.GeoDataFrame(frame, geometry=points)
    shapes.to_parquet("geo-wkb.parquet", write_covering_bbox=True)
    shapes.to_parquet("geo-arrow.parquet", geometry_encoding="geoarrow")
    shapes.to_crs(3857).to_parquet("projected.parquet")


if __name__ == "__main__":
    main()
