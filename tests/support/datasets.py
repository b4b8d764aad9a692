"""Recordings and data sets that have other owners, and so are not part of this repository."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("AKASHA_TEST_DATA") or Path(__file__).resolve().parents[3] / "shared")
RECORDINGS = SHARED / "data" / "recordings"

needs_datasets = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="set AKASHA_TEST_DATA to the data sets")


def recording(scenario, version="0.2.1rc2"):
    """A recorded scenario, which serves as a DSH home."""
    return RECORDINGS / version / scenario
