"""Made-up logs, small enough to read whole and compare."""

import numpy as np
import polars as pl

START = 1_709_251_200  # 2024-03-01


def alarms(rows=3000, days=40, hosts=30, seed=0):
    """In no order, with ties. `down` brings `flap`, and one day has a flood."""
    rng = np.random.default_rng(seed)
    roots, flood = rows * 6 // 10, rows // 10
    seconds = rng.integers(0, days * 1440, roots) * 60
    host = rng.integers(0, hosts, roots)
    alarm = rng.choice(["down", "fan", "login"], roots, p=[0.5, 0.2, 0.3])
    down = alarm == "down"
    seconds = np.r_[seconds, seconds[down] + rng.integers(0, 5, down.sum()) * 60]
    seconds = np.r_[seconds, days * 70_000 + rng.integers(0, 50, flood) * 60]
    host = np.r_[host, host[down], np.zeros(flood, int)]
    alarm = np.r_[alarm, ["flap"] * down.sum(), ["disk"] * flood]
    frame = pl.DataFrame(
        {
            "at": pl.Series((START + seconds) * 10**6).cast(pl.Datetime("us")),
            "host": [f"host-{number}" for number in host],
            "alarm": alarm,
            "site": np.array(["north", "south", "east"])[host % 3],
            "bytes": rng.lognormal(6, 2, len(host)).round(1),
            "n": rng.integers(0, 4, len(host)),
        }
    )
    return frame[rng.permutation(len(frame))]


def with_cells(frame, column, cells):
    """`cells` are texts by row."""
    texts = frame[column].cast(pl.String).scatter(list(cells), list(cells.values()))
    return frame.with_columns(texts)


def partitioned(frame, folder, key="site"):
    """As Spark and Hive write it: the key is in the folders' names alone."""
    for (value,), rows in frame.group_by(key):
        (folder / f"{key}={value}").mkdir(parents=True)
        for number, part in enumerate(rows.drop(key).iter_slices(800)):
            part.write_parquet(folder / f"{key}={value}" / f"part-{number}.parquet")
    return folder
