"""Mining a PostgreSQL table, against the driver's own stream and the same rows from Parquet.

python scripts/postgres.py
"""

import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from measure import OOCSD, heading, measure, mine, row
from postgres_server import running_server

ORDERS = """
    CREATE TABLE orders AS
    SELECT *, random() < CASE WHEN carrier = 'sea' AND price > 80 THEN 0.4 ELSE 0.1 END AS y FROM (
        SELECT n::bigint AS id, (ARRAY['air', 'road', 'sea'])[1 + floor(3 * random())]::carrier AS carrier,
            'region ' || floor(30 * random()) AS region, (100 * random())::numeric(8, 2) AS price, random() AS weight,
            (9 * random())::int AS items, random() < 0.3 AS gift, timestamp '2024-01-01' + n * interval '10 s' AS placed
        FROM generate_series(1, {rows}) n
    ) made
"""
STREAM = """
import sys
from adbc_driver_postgresql import dbapi
with dbapi.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    for batch in cursor.execute("TABLE orders").fetch_record_batch():
        pass
"""


def save(server, path):
    with server.cursor() as cursor:
        query = "SELECT id, carrier::text, region, price::text, weight, items, gift, placed, y FROM orders"
        table = cursor.execute(query).fetch_arrow_table()
    table = table.set_column(3, "price", table["price"].cast(pa.decimal128(8, 2)))
    pq.write_table(table, path, row_group_size=122_880)


def main():
    heading(
        "Rows", "PostgreSQL", "The driver's stream", "Parquet", "Ratio to both", "In CPU time", "At 400MB"
    )
    with running_server() as server, tempfile.TemporaryDirectory() as folder:
        server.run("CREATE TYPE carrier AS ENUM ('air', 'road', 'sea')")
        for rows in (10_000, 3_000_000):
            server.run(
                "DROP TABLE IF EXISTS orders", "SELECT setseed(0)", ORDERS.format(rows=rows), "VACUUM orders"
            )
            save(server, path := Path(folder, "orders.parquet"))
            source = (server.address(), "--table", "orders", "--target", "y")
            parquet, own = mine(path, "--target", "y", repeat=3), mine(*source, repeat=3)
            stream = measure([sys.executable, "-c", STREAM, server.address()], repeat=3)
            assert own.output["subgroups"] == parquet.output["subgroups"]
            wall = own.seconds / (stream.seconds + parquet.seconds)
            cpu = own.cpu_seconds / (stream.cpu_seconds + parquet.cpu_seconds)
            small = measure([*OOCSD, "mine", *source, "--memory", "400MB"])
            row(f"{rows:,}", own, stream, parquet, f"{wall:.2f}", f"{cpu:.2f}", small)


if __name__ == "__main__":
    main()
