"""Studies and benchmarks. Run each from the repository's root: python -m experiments.NAME"""
