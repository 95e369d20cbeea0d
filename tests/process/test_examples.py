"""The example programs, and the code in the manual."""

import importlib.util
import re
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, run_python

import tf_xla_ops as txo

TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run_example(name, *args):
    command = [sys.executable, ROOT / "python/examples" / name, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.slow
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


def blocks_of(page, language="python"):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def run_blocks(blocks, folder, *args, setup=""):
    code = f"import os; os.chdir({str(folder)!r})\n{setup}\n" + "\n".join(blocks)
    return run_python(code, *args).stdout


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_of(page) and page != TUTORIAL],
    ids=lambda page: page.name,
)
def test_the_manuals_code_runs(page, tmp_path):
    run_blocks(
        blocks_of(page), tmp_path, setup="import numpy as np, tensorflow as tf, tf_xla_ops as txo"
    )


def test_the_tutorial_prints_what_it_shows(tmp_path):
    def words(text):
        """Without numbers and file names, which differ from run to run."""
        return re.sub(r"\S+\.py|[\d.,]+", " ", text).split()

    *training, server = blocks_of(TUTORIAL)
    printed = run_blocks(training, tmp_path) + run_blocks([server], tmp_path, txo.library_path())
    assert words(printed) == words("".join(blocks_of(TUTORIAL, "text")))


def test_links_in_the_manual_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([\w./-]*\.md)?(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            if target.name == "CHANGELOG.md":
                continue
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, (page.name, name, anchor)


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in txo.__all__ if not re.search(f"`{name}[(`]", reference)] == []
