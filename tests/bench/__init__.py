"""The benchmark. Start it with tests/bench/run."""
