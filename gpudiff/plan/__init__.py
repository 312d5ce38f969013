"""From a case to its checks: which sizes, layouts and values, and how each kernel is launched on them."""
