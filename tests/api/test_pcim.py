"""What the default settings promise."""

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.pcim import candidates, labels


def poisson(rng, sequences=20, kinds=6, events=3000):
    return pl.DataFrame(
        {
            "sequence": rng.integers(sequences, size=events).astype(str),
            "time": rng.uniform(0, 50_000, events),
            "label": np.char.add("L", rng.integers(kinds, size=events).astype(str)),
        }
    )


def triggered(rng):
    """Half of all L0 are followed by an L1 within 30."""
    noise = poisson(rng)
    causes = noise.filter(label="L0").gather_every(2)
    lags = pl.Series(rng.uniform(0, 30, len(causes)))
    return pl.concat([noise, causes.with_columns(pl.col("time") + lags, label=pl.lit("L1"))])


def edges(model):
    return set(model.graph()["cause", "effect"].rows())


@pytest.mark.parametrize("sequences", [1, 40])
@pytest.mark.parametrize("largest_batch", [1, 8])
def test_independent_labels_get_no_edges(sequences, largest_batch):
    clean = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frame = poisson(rng, sequences)
        frame = frame[np.repeat(np.arange(3000), rng.integers(largest_batch, size=3000) + 1)]
        clean += not edges(es.PCIM().fit(frame))
    assert clean >= 19


def test_a_planted_trigger_is_the_strongest_edge():
    edge = es.PCIM().fit(triggered(np.random.default_rng(0))).graph().row(0, named=True)
    assert (edge["cause"], edge["effect"], edge["direction"]) == ("L0", "L1", "raises")
    assert edge["lag"] == pytest.approx(15, abs=5)


def test_no_rule_joins_independent_copies(workload):
    found = edges(es.PCIM().fit(workload("abc", "--copies", "5")))
    assert {(f"B{copy}", f"C{copy}") for copy in range(1, 6)} <= found
    assert all(cause[1] == label[1] for cause, label in found)


@pytest.mark.parametrize("factor", [1000, 1 / 60, 1 / 3600])
@pytest.mark.parametrize("decimals", [0, 3, 15])
def test_the_unit_of_time_changes_no_tree(factor, decimals):
    frame = triggered(np.random.default_rng(1)).with_columns(pl.col("time").round(decimals))
    plain = es.PCIM().fit(frame).rules()
    scaled = es.PCIM().fit(frame.with_columns(pl.col("time") * factor)).rules()
    assert len(plain) > 6
    assert scaled["label", "count"].equals(plain["label", "count"])
    np.testing.assert_allclose(scaled["rate"] * factor, plain["rate"], rtol=1e-6)


def test_row_order_and_threads_change_nothing():
    frame = triggered(np.random.default_rng(2)).with_columns(pl.col("time").round())
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    assert es.PCIM(threads=1).fit(frame).model_ == es.PCIM(threads=3).fit(shuffled).model_


def test_no_window_is_finer_than_the_clock():
    frame = triggered(np.random.default_rng(3)).with_columns(pl.col("time") // 70 * 70)
    windows = es.PCIM().fit(frame).summary()["windows"]
    assert all(float(window.removeprefix("0..")) % 70 == 0 for window in windows[:-1])


def test_an_event_not_yet_seen_stays_possible():
    frame = triggered(np.random.default_rng(4))
    causes = frame.filter(label="L0")
    only_after = causes.with_columns(pl.col("time") + 1, label=pl.lit("L9"))
    rules = es.PCIM().fit(pl.concat([frame, only_after])).rules("L9")
    never = rules.filter(count=0).sort("exposure").row(-1, named=True)
    assert never["rate"] * never["exposure"] == pytest.approx(0.5, rel=0.01)


def test_rare_labels_are_pooled_and_scored_as_the_pool(monkeypatch):
    monkeypatch.setattr(labels, "MAX_TREES", 4)
    frame = poisson(np.random.default_rng(5))
    model = es.PCIM().fit(frame)
    rarest = frame["label"].value_counts(sort=True)["label"][3:]
    assert model.model_.pools == {"(other)": sorted(rarest)}
    assert model.notes_ == ["The 3 rarest labels are pooled as `(other)`."]
    scored = model.score(frame)
    assert scored.unknown_labels == {}
    assert scored.log_likelihood == pytest.approx(model.summary()["log_likelihood"])


def test_an_id_column_is_refused_as_a_label():
    frame = poisson(np.random.default_rng(6)).with_columns(label=pl.row_index())
    with pytest.raises(es.LimitError, match="--label"):
        es.PCIM().fit(frame)


def test_default_tests_thin_out_to_fit_in_memory(monkeypatch):
    frame = triggered(np.random.default_rng(7))
    monkeypatch.setattr(candidates, "MAX_TABLE_BYTES", 500_000)
    model = es.PCIM().fit(frame)
    assert model.summary()["thresholds"] == [1]
    assert ("L0", "L1") in edges(model)
