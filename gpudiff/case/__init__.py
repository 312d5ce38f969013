"""Case files: YAML in, a checked `Case` out."""

from gpudiff.case.data import BaseCase, Case, Kernel, ModelCase, Pass, Point, TensorSpec
from gpudiff.case.find import BUNDLED_NOTE, default_paths, find_cases, uses_bundled
from gpudiff.case.load import load_case, load_cases

__all__ = [
    "BUNDLED_NOTE",
    "BaseCase",
    "Case",
    "Kernel",
    "ModelCase",
    "Pass",
    "Point",
    "TensorSpec",
    "default_paths",
    "find_cases",
    "load_case",
    "load_cases",
    "uses_bundled",
]
