"""Simulated models, sent through a broker into the real service."""
