"""Finds the installed TensorFlow: that of $PYTHON_BIN_PATH, or of python3 on the PATH."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")
load("@rules_python//python:defs.bzl", "py_library", "py_runtime")
load("@rules_python//python:py_runtime_pair.bzl", "py_runtime_pair")
load(":settings.bzl", "SETTINGS")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "tensorflow_headers",
    includes = ["tensorflow/" + folder for folder in SETTINGS["tensorflow_includes"]],
    textual_hdrs = glob(["tensorflow/include/**"], exclude = ["**/* *", "**/*_linux-gnu/**"]),
)

cc_library(
    name = "tensorflow",
    srcs = ["tensorflow/" + name for name in SETTINGS["tensorflow_libraries"]],
    deps = [":tensorflow_headers"],
)

cc_library(
    name = "python_headers",
    hdrs = glob(["python/**/*.h", "numpy/**/*.h"]),
    includes = ["python", "numpy"],
)

# rules_python gives each program a virtual environment of its own, without the installed packages.
SITES = [name for name in SETTINGS["folders"] if name.startswith("site_")]

py_library(name = "packages", data = SITES, imports = SITES)

py_runtime(name = "python3", interpreter_path = SETTINGS["python"], python_version = "PY3")

py_runtime_pair(name = "runtimes", py3_runtime = ":python3")
"""

def _installed_impl(ctx):
    python = ctx.os.environ.get("PYTHON_BIN_PATH", "python3")
    scripts = [Label("//bazel:describe_python.py"), Label("//:tf_xla_ops/_build.py")]

    # So that Bazel asks again when the flags change.
    ctx.read(Label("//:cc/build.json"))
    result = ctx.execute([python] + [ctx.path(script) for script in scripts])
    if result.return_code:
        fail("Install TensorFlow for %s, or set PYTHON_BIN_PATH:\n%s" % (python, result.stderr))
    settings = json.decode(result.stdout)
    for name, folder in settings["folders"].items():
        if name == "tensorflow":
            for entry in ["include"] + settings["tensorflow_libraries"]:
                ctx.symlink(folder + "/" + entry, "tensorflow/" + entry)
        else:
            ctx.symlink(folder, name)
    ctx.file("settings.bzl", "SETTINGS = %r\n" % settings)
    ctx.file("BUILD", _BUILD)

installed_tensorflow = repository_rule(
    _installed_impl,
    environ = ["PYTHON_BIN_PATH", "PATH"],
    local = True,
)

def tf_xla_ops_dependencies():
    """For a WORKSPACE file."""
    installed_tensorflow(name = "tf_xla_ops_installed")
    native.register_toolchains(str(Label("//bazel:python_toolchain")))
