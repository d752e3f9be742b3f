"""Fuzzing with libFuzzer."""
