"""Exact sums over rolling windows."""
