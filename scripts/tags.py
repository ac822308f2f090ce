"""What a list of five tags a row costs, against the same tags in five columns of labels.

python scripts/tags.py FOLDER
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from measure import heading, is_chosen, mine, row, run_sections

_FLAGS = ["new_cart", "dark_mode", "beta", "retry", "mobile", "api", "ssr", "cdn"]
_WORDS = [
    "request",
    "served",
    "from",
    "cache",
    "upstream",
    "call",
    "user",
    "session",
    "token",
    "done",
    "read",
    "write",
    "queue",
    "worker",
]


def service_log(seed, rows=20_000):
    """/pay is slow in version v2, as are the flag new_cart and messages with the word timeout."""
    rng = np.random.default_rng(seed)
    endpoint, version = (
        rng.choice(["/cart", "/search", "/home", "/pay"], rows),
        rng.choice(["v1", "v2", "v3"], rows),
    )
    has_flag, has_word = rng.random((rows, len(_FLAGS))) < 0.15, rng.random(rows) < 0.06
    words = rng.choice(_WORDS, (rows, 5)).astype(object)
    words[has_word, rng.integers(5, size=has_word.sum())] = "Timeout,"
    delay = 200 * ((endpoint == "/pay") & (version == "v2")) + 150 * has_flag[:, 0] + 250 * has_word
    return pa.table(
        {
            "endpoint": endpoint,
            "version": version,
            "region": rng.choice(["eu", "us", "asia"], rows),
            "bytes": rng.integers(200, 9000, rows),
            "flags": [[flag for flag, has in zip(_FLAGS, own) if has] for own in has_flag.tolist()],
            "message": [
                f"{' '.join(own)} id={id}" for own, id in zip(words.tolist(), rng.integers(10**9, size=rows))
            ],
            "latency_ms": (rng.lognormal(4.5, 0.4, rows) + delay * rng.lognormal(0, 0.3, rows)).round(1),
        }
    )


def five_tags(folder, rows, tags):
    """The files that have them as labels, as a list and as text. One tag raises both `amount` and `event`."""
    rng, names = np.random.default_rng(0), pa.array([f"tag_{number}" for number in range(tags)])
    drawn = rng.integers(tags, size=(rows, 5))
    is_high = (drawn == 3).any(axis=1)
    others = {
        "x": rng.random(rows),
        "amount": rng.normal(100 + 30 * is_high, 20),
        "event": rng.random(rows) < 0.1 + 0.2 * is_high,
    }
    lists = pa.ListArray.from_arrays(
        np.arange(0, drawn.size + 1, 5, dtype=np.int32), names.take(drawn.ravel())
    )
    forms = {
        "labels": {f"tag{place}": names.take(own) for place, own in enumerate(drawn.T)},
        "list": {"flags": lists},
        "text": {"flags": pc.binary_join(lists, ",")},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for form, columns in forms.items():
        pq.write_table(pa.table(others | columns), folder / f"five-{form}.parquet", row_group_size=122_880)
    return [folder / f"five-{form}.parquet" for form in forms]


def against_labels(folder):
    heading("Five tags a row", "Five label columns", "A list", "Ratio", "Ratio of CPU", "Text with --tags")
    for rows, tags in [(20_000, 50), (1_000_000, 50), (1_000_000, 100), (1_000_000, 200), (1_000_000, 1000)]:
        if not is_chosen(name := f"{rows:,} rows, {tags:,} different tags"):
            continue
        labels, lists, text = five_tags(folder, rows, tags)
        for kind, target, other in (("a rate", "event", "amount"), ("a mean", "amount", "event")):
            question = ("--target", target, "--exclude", other)
            plain, listed = (
                mine(path, *question, repeat=3 if tags <= 100 else 1) for path in (labels, lists)
            )
            split = mine(text, *question, "--tags", "flags")
            assert listed.output["subgroups"][0]["description"] == "flags contains tag_3"
            ratios = (listed.seconds / plain.seconds, listed.cpu_seconds / plain.cpu_seconds)
            row(f"{name}, {kind}", plain, listed, *(f"{one:.2f}" for one in ratios), split)


if __name__ == "__main__":
    run_sections(__doc__, against_labels)
