"""Tells when a model is worse than its baseline. docs/drift.md explains the method."""
