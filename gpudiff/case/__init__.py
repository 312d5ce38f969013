"""Case files: YAML in, a checked `Case` out."""

from gpudiff.case.load import default_paths, find_cases, load_case, load_cases
from gpudiff.case.model import Case, Kernel, Pass, Point, Tensor

__all__ = ["Case", "Kernel", "Pass", "Point", "Tensor", "default_paths", "find_cases", "load_case", "load_cases"]
