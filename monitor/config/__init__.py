"""The config file: its sections, and reading it."""
