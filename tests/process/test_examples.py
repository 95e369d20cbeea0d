"""The example programs, and the code in the manual."""

import importlib.util
import re
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_example(name, *args):
    command = [sys.executable, ROOT / "python/examples" / name, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


def test_gcn_learns_the_generated_graph():
    result = run_example("train_gnn.py", "--steps", 100)
    *_, timing, accuracy = result.stdout.splitlines()
    assert "in stock TensorFlow" in timing
    assert float(accuracy.removeprefix("test accuracy ")) > 0.9


def test_gcn_says_what_a_file_lacks(tmp_path):
    np.savez(tmp_path / "graph.npz", features=np.ones((2, 2)))
    assert (
        "lacks the arrays labels, senders"
        in run_example("train_gnn.py", "--data", tmp_path / "graph.npz").stderr
    )


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow_io"), reason="needs the [io] extra")
def test_audio_stream():
    compiled, eager = (
        line.split()[1:] for line in run_example("stream_audio.py").stdout.splitlines()
    )
    assert compiled == eager and len(set(compiled)) == 6


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name
)
def test_the_manuals_code_runs(page, tmp_path):
    setup = f"import os; os.chdir({str(tmp_path)!r})\nimport numpy as np, tensorflow as tf, tf_xla_ops as txo\n"
    run_python(setup + "\n".join(blocks_of(page)))


def test_the_reference_has_every_public_name():
    import tf_xla_ops as txo

    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in txo.__all__ if not re.search(f"`{name}[(`]", reference)] == []
