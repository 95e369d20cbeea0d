"""Prints, for workspace.bzl, the build's settings, and where this Python has what it needs."""

import json
import platform
import runpy
import sys
from pathlib import Path

builder = runpy.run_path(sys.argv[1])
folders = {name: str(path) for name, path in builder["dependency_folders"]().items()}
sites = [path for path in sys.path if path.endswith("-packages") and Path(path).is_dir()]
folders |= {f"site_{i}": path for i, path in enumerate(sites)}
description = {"python": sys.executable, "machine": platform.machine(), "folders": folders}
settings = builder["read_settings"](Path(sys.argv[1]).parents[1])
print(json.dumps({**settings, **description, "target": builder["target"]()}))
