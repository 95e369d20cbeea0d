exports_files(["describe_python.py", "run_pytest.py"])

# The Python that has the TensorFlow which the library is built for.
toolchain(
    name = "python_toolchain",
    toolchain = "@tf_xla_ops_installed//:runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
    visibility = ["//visibility:public"],
)
