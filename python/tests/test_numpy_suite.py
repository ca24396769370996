"""NumPy's own tests, from the installed package, with truesum's functions in place of NumPy's."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
# For each of NumPy's files, the words that pick its tests of these functions.
CHOSEN = {
    "_core/tests/test_numeric.py": "TestNonarrayArgs TestNonzero TestStdVar TestKeepdims TestBoolArray",
    "_core/tests/test_multiarray.py": "TestStats TestArgmax TestArgmin TestMinMax",
    "_core/tests/test_ufunc.py": "_sum vecdot _argument broadcast type_cast endian incontiguous scalar_red",
    "lib/tests/test_function_base.py": "TestAny TestAll TestAverage TestAmax TestAmin TestPtp TestProd",
    "lib/tests/test_nanfunctions.py": "_MinMax _ArgminArgmax _NumberTypes _SumProd _MeanVarStd",
}
# The words in bold of each difference in docs/numpy.md, and how a test that it fails is known.
DIFFERENCES = {
    "Types": r"cannot reduce .*dtype (object|float128|complex256|\[)|unknown type \"(float128|complex256)",
    "Complex numbers": r"(min|max|prod) does not take complex",
    "`ddof`": r"ddof must be a whole number",
    "Subclasses": r"^\S*::(test_subclass|test_subclasses|test_vecdot_subclass|test_scalar_reduction) Assert",
    "Weights": r"^\S*TestAverage::test_weights .*DID NOT RAISE",
    "`out`": r"test_out_broadcasts ValueError: out has the shape|unexpected keyword argument 'axes'",
    "Messages": r"Expected regex: '(All-NaN slice encountered|Shape of weights must be consistent)",
}


def test_each_failure_is_a_documented_difference(tmp_path):
    pytest.importorskip("hypothesis")
    files = [str(Path(np.__file__).parent / name) for name in CHOSEN]
    words = " or ".join(
        f"({Path(name).name} and ({' or '.join(words.split())}))" for name, words in CHOSEN.items()
    )
    paths = os.pathsep.join([str(HERE), *map(os.path.abspath, sys.path)])
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-pnumpy_suite",
            "-pno:cacheprovider",
            "--tb=no",
            "-k",
            words,
            *files,
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths, "TRUESUM_REPORT": "report.json"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    outcomes = json.loads((tmp_path / "report.json").read_text())
    failures = [" ".join(f"{test} {error}".split()) for test, error in outcomes.items() if error]
    assert [each for each in failures if not re.search("|".join(DIFFERENCES.values()), each)] == []
    assert len(outcomes) - len(failures) > 700
    page = (HERE.parents[1] / "docs/numpy.md").read_text()
    for name, pattern in DIFFERENCES.items():
        assert f"**{name}" in page and any(re.search(pattern, each) for each in failures), name
