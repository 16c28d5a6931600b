"""Predictions meet their labels."""
