"""Generates the history that the benchmark reads."""
