"""Prints results as Markdown, and remembers the targets that were missed."""

missed = []


def table(title, *columns):
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def rate(events, seconds):
    return f"{float(f'{events / seconds:.3g}'):,.0f}"


def mebibytes(count):
    return f"{count / 2**20:,.0f} MiB"


def target(text, met, name):
    """Gives the text of a cell, marked if its target is not met."""
    if not met:
        missed.append(f"{name}: {text}")
    return text if met else f"{text} (missed)"
