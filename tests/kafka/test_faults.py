import random
import sys

import pytest

from benchmarks.stream_faults import KILLS, OTHER_FAULTS, run_faults


@pytest.mark.skipif(sys.platform != "linux", reason="limits a running process, which needs Linux")
def test_every_kind_of_fault_ends_with_the_histories_and_counts_of_an_undisturbed_run(
    broker, tmp_path
):
    faults = [*KILLS, *OTHER_FAULTS]
    random.Random(1).shuffle(faults)
    outcome = run_faults(broker, tmp_path, faults, count=60_000, seed=1)
    assert (outcome["accepted"], outcome["repeats"]) == (60_000, 0)
    assert outcome["same_histories"] and outcome["same_counts"] and outcome["journal_was_trimmed"]
