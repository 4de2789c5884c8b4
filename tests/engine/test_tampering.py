"""Model files whose numbers were changed, and then given the right checksum. Under
NUMBA_BOUNDSCHECK=1, a stray index that reached a kernel would raise IndexError here."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import truewood as tw
from truewood.storage import container

FIXTURES = Path(__file__).parent.parent / "fixtures"


def tampered(tensor, random):
    if not tensor.size or random.random() < 0.2:
        return np.resize(tensor, random.integers(2 * tensor.size + 2))
    changed = tensor.copy()
    changed.reshape(-1).view(np.uint8)[random.integers(tensor.nbytes)] = random.integers(256)
    return changed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v3_*.tw")), ids=lambda path: path.stem)
def test_a_tampered_file_is_refused_or_harmless(path, random, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    rows, answered = pl.read_parquet(FIXTURES / "rows.parquet"), 0
    with container.open_container(path) as (description, tensors):
        names = sorted(tensors)
    for name in random.choice(names, 40):
        changed = {**tensors, name: tampered(tensors[name], random)}
        container.write_container(tmp_path / "m.tw", description, changed)
        with suppress(ValueError):
            assert len(tw.load(tmp_path / "m.tw").predict(rows)) == len(rows)
            answered += 1
    assert answered < 40
