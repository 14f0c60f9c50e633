"""Kernel SVMs and SGD models, trained on a GPU or a CPU.

Importing the package does not load the Go library. The first training or prediction does.
"""

__all__: list[str] = []
