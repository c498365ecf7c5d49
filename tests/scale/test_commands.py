"""Commands give the same output, to the last digit, when their input is taken in blocks."""

from pathlib import Path

import pytest

from tests.scale.logs import alarms


@pytest.fixture
def agree(cli, in_blocks):
    alarms().write_csv("log.csv")

    def check(command, *outputs):
        def run():
            outcome = cli(command)
            said = [line for line in outcome.err.splitlines() if "Compiling" not in line]
            return outcome.json, said, [Path(name).read_bytes() for name in outputs]

        whole = run()
        with in_blocks():
            assert run() == whole
        return whole[0]

    return check


@pytest.mark.parametrize(
    "options", ["", "--window 6h --count n --end 2024-04-20", "--per site --window 1d"]
)
def test_scan(agree, options):
    found = agree(f"scan log.csv {options} -o out --json", "out/incident_rows.csv")
    assert found["incidents"]
