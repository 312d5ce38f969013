# Why each mutant that survives `benchmarks/detection.py` does so. The labels are model-labelled.
