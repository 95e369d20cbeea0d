# cc/build.json holds the flags, and a folder is a source list, here as for setup.py.
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("@rules_python//python:defs.bzl", "py_library", "py_test")
load("@tf_xla_ops_installed//:settings.bzl", "SETTINGS")

package(default_visibility = ["//visibility:public"])

FLAGS = SETTINGS["flags"]

INSTRUCTION_SETS = SETTINGS["instruction_sets"] if SETTINGS["machine"] == "x86_64" else {"baseline": []}

[cc_library(
    name = "loops_" + name,
    srcs = glob(["cc/kernels/*.h", "cc/kernels/simd/*"]),
    copts = FLAGS + SETTINGS["kernel_flags"] + flags + ["-DTXO_ISA=" + name],
    linkstatic = True,
    alwayslink = True,
) for name, flags in INSTRUCTION_SETS.items()]

cc_library(
    name = "kernels",
    srcs = glob(["cc/kernels/*.cc"]),
    hdrs = glob(["cc/kernels/*.h"]),
    copts = FLAGS + SETTINGS["kernel_flags"],
    linkstatic = True,
    deps = [":loops_" + name for name in INSTRUCTION_SETS],
)

cc_library(
    name = "runtime",
    srcs = glob(["cc/runtime/**/*.cc"]),
    hdrs = glob(["cc/runtime/**/*.h"]),
    copts = FLAGS + SETTINGS["runtime_flags"],
    linkopts = ["-pthread"],
    linkstatic = True,
    deps = [":kernels", "@tf_xla_ops_installed//:tensorflow_headers"],
    alwayslink = True,
)

# TensorFlow's headers take long to parse, so each folder that uses them compiles as one file.
[genrule(
    name = folder + "_unit",
    outs = [folder + "_unit.cc"],
    cmd = "printf '#include \"%s\"\\n' " + " ".join(glob(["cc/%s/**/*.cc" % folder])) + " > $@",
) for folder in SETTINGS["tensorflow_folders"]]

cc_library(
    name = "ops",
    srcs = [folder + "_unit.cc" for folder in SETTINGS["tensorflow_folders"]],
    copts = FLAGS + SETTINGS["tensorflow_flags"],
    linkstatic = True,
    textual_hdrs = glob(["cc/%s/**" % folder for folder in SETTINGS["tensorflow_folders"]]),
    deps = [":runtime", "@tf_xla_ops_installed//:tensorflow"],
    alwayslink = True,
)

cc_binary(
    name = "tf_xla_ops/libtf_xla_ops.so",
    linkopts = ["-Wl,-soname,libtf_xla_ops.so"],
    linkshared = True,
    deps = [":ops"],
)

# For tf.load_op_library.
alias(
    name = "op_library",
    actual = ":tf_xla_ops/libtf_xla_ops.so",
)

cc_binary(
    name = "tf_xla_ops/_bridge.so",
    srcs = glob(["cc/bridge/*", "cc/kernels/*.h", "cc/runtime/**/*.h"]) + ["cc/launch/op_descriptions.h", ":tf_xla_ops/libtf_xla_ops.so"],
    copts = FLAGS + SETTINGS["runtime_flags"],
    linkshared = True,
    deps = ["@tf_xla_ops_installed//:python_headers"],
)

genrule(
    name = "stamp",
    outs = ["tf_xla_ops/built_for.txt"],
    cmd = "printf %s > $@" % SETTINGS["target"],
)

py_library(
    name = "package",
    srcs = glob(["tf_xla_ops/**/*.py"]),
    data = [":stamp", ":tf_xla_ops/_bridge.so", ":tf_xla_ops/libtf_xla_ops.so"],
    imports = ["."],
)

# For `import tf_xla_ops`. The package comes first on the path, in case pip has installed it too.
py_library(
    name = "python",
    deps = [":package", "@tf_xla_ops_installed//:packages"],
)

[cc_test(
    name = path.split("/")[-1].removesuffix(".cc"),
    size = "small",
    srcs = [path] + glob(["tests/cc/*.h"]),
    copts = FLAGS,
    deps = [":runtime"],
) for path in glob(["tests/cc/*_test.cc"])]

# The tests that need no process of their own, and no package but pytest, Hypothesis and SciPy.
[py_test(
    name = name.split("/")[1],
    srcs = ["tests/%s.py" % name, "//bazel:run_pytest.py"] + glob(["tests/*.py"]),
    args = ["$(location tests/%s.py)" % name],
    data = ["pyproject.toml"],
    legacy_create_init = False,
    main = "//bazel:run_pytest.py",
    deps = [":python"],
) for name in ["effects/test_channels", "effects/test_failures", "effects/test_host_compute", "effects/test_order", "ops/test_rows", "ops/test_search", "ops/test_stock_segments"]]
