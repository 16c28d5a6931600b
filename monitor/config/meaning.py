"""Checks of a model that need its formulas compiled and its metrics looked up."""

from monitor.config.model import Model


def check_model(model: Model) -> None:
    """Raises KeyProblem."""
