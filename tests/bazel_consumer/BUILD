load("@rules_python//python:defs.bzl", "py_test")

py_test(
    name = "consumer",
    srcs = ["consumer.py"],
    legacy_create_init = False,
    deps = ["@tf_xla_ops//:python"],
)
