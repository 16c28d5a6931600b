"""Every family of series. A family is registered when its module is imported."""

import monitor.export.text
import monitor.pipeline  # noqa: F401
from monitor.export.series import FAMILIES, Family
from monitor.service.series import ServiceFamily


def all_families() -> dict[str, Family]:
    return FAMILIES


def labels_of(family: Family) -> tuple[str, ...]:
    return family.labels if isinstance(family, ServiceFamily) else ("model", *family.labels)
