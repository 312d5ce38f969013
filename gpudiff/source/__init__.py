"""Kernel source: preprocessing it, and reading what an entry point takes."""
