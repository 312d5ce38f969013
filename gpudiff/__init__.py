"""Differential accuracy tests for GPU kernels."""

__version__ = "0.1.0"
