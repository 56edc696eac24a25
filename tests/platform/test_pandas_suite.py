"""pandas' own tests, which its wheel ships, give the same results while Contrail traces their frames."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

PARTS = [
    "frame/methods",
    "frame/indexing",
    "frame/test_query_eval.py",
    "series/methods",
    "series/indexing",
    "groupby/aggregate",
    "groupby/transform",
    "groupby/test_groupby.py",
    "reshape",
    "apply",
    "strings",
    "copy_view",
    "indexing/test_loc.py",
    "indexing/test_iloc.py",
    "indexing/test_chaining_and_caching.py",
    "window/test_rolling.py",
]


def outcomes(part, folder, *options):
    root = Path(pd.__file__).parent
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "--rootdir", root, "-p", "no:cacheprovider", "-q"]
    command += ["-rA", "--tb=no", "--show-capture=no", "-m", "not slow and not network and not db", *options]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTHONHASHSEED": "0"}
    return subprocess.Popen(
        [*command, root / "tests" / part], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def by_test(process):
    lines = re.findall(r"^(PASSED|FAILED|ERROR|XFAIL|XPASS) (\S+?::\w+(?:::\w+)?)", process.communicate()[0], re.M)
    return sorted(lines)


@pytest.mark.parametrize("part", PARTS)
def test_a_part_of_the_suite_gives_the_same_results(tmp_path, part):
    processes = [outcomes(part, tmp_path), outcomes(part, tmp_path, "-p", "tests.platform.tracing_every_frame")]
    alone, watched = (Counter(by_test(process)) for process in processes)
    print(f"{part}: {alone.total()} tests")
    assert sum(count for (outcome, _), count in alone.items() if outcome == "PASSED") >= 20
    assert watched - alone == Counter()
    assert watched.total() == alone.total()
