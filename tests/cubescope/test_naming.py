from eventscope.cubescope.naming import told_apart


def test_only_regimes_that_would_share_a_name_give_their_volumes():
    assert told_apart(["low volume", "port 22", "low volume"], [40.0, 900.0, 7.0]) == [
        "low volume, 40 events a window",
        "port 22",
        "low volume, 7 events a window",
    ]
