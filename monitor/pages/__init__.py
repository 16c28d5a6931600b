"""The read-only pages and the JSON under /api/v1/."""

from monitor.pages.routes import blueprint

__all__ = ["blueprint"]
