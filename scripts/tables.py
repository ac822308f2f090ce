"""Seeded benchmark tables, streamed to Parquet.

python scripts/tables.py wide 1000000 wide.parquet
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CHUNK_ROWS = 1 << 20
FILE_ROWS = 10**8
PLANTED = "c03 = v1 and c07 = v2 and c11 = v3"


def skewed(random, values, rows):
    """Zipf's law: the nth value has a share in proportion to 1 / n."""
    shares = np.cumsum(1 / np.arange(1, values + 1))
    return np.searchsorted(shares / shares[-1], random.random(rows)).astype(np.uint8)


def wide(random, rows):
    """20 independent columns: no compression, and weak pruning."""
    columns = random.integers(5, size=(20, rows), dtype=np.uint8)
    planted = (columns[3] == 1) & (columns[7] == 2) & (columns[11] == 3)
    return columns, random.random(rows) < np.where(planted, 0.9, 0.1)


def narrow(random, rows):
    """7 skewed columns of 4 values: the tree collapses."""
    columns = [skewed(random, 4, rows) for _ in range(7)]
    follows = (columns[0] == 1) & (random.random(rows) < 0.5)
    return columns, np.where(follows, columns[4] % 3, skewed(random, 3, rows))


def census(random, rows):
    """68 skewed columns that hang together through 8 hidden traits: a stand-in for the US Census sample."""
    layout = np.random.default_rng(1990)
    traits = [skewed(random, 18, rows) for _ in range(8)]
    columns = []
    for place in range(68):
        values = 2 + int(17 * layout.random() ** 2)
        by_trait = skewed(layout, values, 18)[traits[place % 8]]
        columns.append(
            np.where(random.random(rows) < layout.uniform(0.4, 0.9), by_trait, skewed(random, values, rows))
        )
    return columns, np.where(
        random.random(rows) < 0.6, (traits[0] + (traits[1] > 2)) % 5, skewed(random, 5, rows)
    )


def many(random, rows):
    """12 columns of 200 skewed values, where bitmaps are at their worst."""
    columns = [skewed(random, 200, rows) for _ in range(12)]
    return columns, random.random(rows) < np.where((columns[2] == 3) & (columns[5] == 1), 0.6, 0.1)


def classes(random, rows):
    """100 skewed classes, where bounds are dear."""
    columns = [skewed(random, 4, rows) for _ in range(16)]
    return columns, (skewed(random, 100, rows) + (random.random(rows) < 0.2) * columns[0]) % 100


TABLES = {table.__name__: table for table in (wide, narrow, census, many, classes)}


FLOAT_RULES = [{"x001", "x002"}, {"x004", "x007", "x011"}, {"x015"}]


def floats(random, rows, columns=20, target="rate"):
    """Normal columns that lean on 4 shared factors. A `slope` has no rules, only smooth effects of 6 columns."""
    factors = random.normal(size=(4, rows))
    x = [0.6 * factors[place % 4] + 0.8 * random.normal(size=rows) for place in range(columns)]
    rules = [(x[1] > 0.7) & (x[2] <= -0.2), (x[4] > 0.3) & (x[7] > 0.5) & (x[11] <= 0.4), x[15] > 1.9]
    rate = np.minimum(0.08 + np.array([0.3, 0.35, 0.25]) @ rules, 1)
    if target == "slope":
        rate = 1 / (
            1 + np.exp(2 - x[0] - 0.7 * x[1] * (x[2] > 0) + 0.5 * x[3] - 0.3 * x[4] ** 2 + 0.3 * x[5])
        )
    table = {f"x{place:03}": one for place, one in enumerate(x)}
    if target == "number":
        return table | {"y": 100 * rate * np.exp(0.8 * random.normal(size=rows))}
    if target == "ratio":
        visits = 1 + random.poisson(3, rows)
        return table | {"y": random.binomial(visits, rate) * random.gamma(4, 5, rows), "visits": visits}
    return table | {"y": (random.random(rows) < rate).astype(np.int8)}


def floats_in(folder, rows, columns=20, target="rate", bits=64):
    """As pandas would write it, a million rows to a row group."""
    path = Path(folder) / f"floats{bits if bits < 64 else ''}-{rows}x{columns}-{target}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        table = floats(np.random.default_rng([rows, columns]), rows, columns, target)
        table |= {name: one.astype(f"float{bits}") for name, one in table.items() if one.dtype.kind == "f"}
        pq.write_table(pa.table(table), path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def as_text(codes):
    if codes.dtype == bool:
        return pa.DictionaryArray.from_arrays(codes.astype(np.int32), ["no", "yes"])
    return pa.DictionaryArray.from_arrays(
        codes.astype(np.int32), [f"v{code}" for code in range(int(codes.max()) + 1)]
    )


def write_table(name, rows, path, seed=0):
    """The target is `y`. Every column holds strings."""
    writer = None
    for number, start in enumerate(range(0, rows, CHUNK_ROWS)):
        columns, target = TABLES[name](np.random.default_rng([seed, number]), min(CHUNK_ROWS, rows - start))
        chunk = pa.table(
            {f"c{place:02}": as_text(codes) for place, codes in enumerate(columns)} | {"y": as_text(target)}
        )
        writer = writer or pq.ParquetWriter(path, chunk.schema, store_schema=False)
        writer.write_table(chunk, row_group_size=1 << 17)
    writer.close()
    return path


def table_in(folder, name, rows):
    """The table's file, or a folder of them for a long table. It is made if it is not there yet."""
    if rows <= FILE_ROWS:
        return _made(Path(folder) / f"{name}-{rows}.parquet", name, rows, 0)
    for seed, start in enumerate(range(0, rows, FILE_ROWS)):
        _made(
            Path(folder) / f"{name}-{rows}" / f"{seed:03}.parquet", name, min(FILE_ROWS, rows - start), seed
        )
    return Path(folder) / f"{name}-{rows}"


def _made(path, name, rows, seed):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_table(name, rows, path.with_suffix(".part"), seed).rename(path)
    return path


def noise_table(seed, kind, rows=300):
    rng = np.random.default_rng(seed)
    table = {f"c{n}": rng.choice(list("abcdefgh")[: 2 + 2 * n], rows) for n in range(4)} | {
        "x": rng.random(rows)
    }
    targets = {
        "binary": rng.random(rows) < 0.15,
        "classes": rng.choice(list("pppqqrs"), rows),
        "skewed": rng.lognormal(0, 2, rows),
    }
    return pa.table(table | {"y": targets[kind]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TABLES)
    parser.add_argument("rows", type=int)
    parser.add_argument("path", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    write_table(**vars(parser.parse_args()))
