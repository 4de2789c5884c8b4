"""The Python in the README and the docs runs, on the README's example."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_ends_up_with_a_model_that_has_learned(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, ROOT / "examples/make_table.py", "example"], check=True)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(code, names)
    if "model" in names:
        assert names["model"].to_dict()["outcome"] == "better"
    if "forest" in names:
        assert names["forest"].score(names["X"], names["y"]) > 0.9
