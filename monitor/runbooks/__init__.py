"""What to do about each alert: a Markdown file named after it."""

from importlib.resources import files


def names() -> list[str]:
    return sorted(file.name[:-3] for file in files(__name__).iterdir() if file.name.endswith(".md"))


def text(alert: str) -> str:
    """An alert that has no runbook of its own is one of the user's thresholds."""
    return (files(__name__) / f"{alert if alert in names() else 'Threshold'}.md").read_text(encoding="utf-8")
