"""All that touches TensorFlow's private Python API.

`private` and `resources` only use it. Each other module is one change that the import makes to
TensorFlow, and tests/process/test_patches.py notices when TensorFlow changes under it.
"""
