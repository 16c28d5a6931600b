"""False pages and delays of the drift detector, beside its peers. Run `python -m benchmarks.drift`."""
