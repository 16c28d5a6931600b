"""Grafana dashboards. They find models and outcomes in Prometheus, so they hold none of the user's text."""

from monitor.config.root import Config
from monitor.generate.dashboards import business, fleet, model, service
from monitor.generate.dashboards.board import to_json
from monitor.generate.dashboards.needs import Needs


def dashboard_files(config: Config | None) -> dict[str, str]:
    """The text of each file, by its name. A config leaves out the panels that its models cannot fill."""
    needs = Needs(config)
    boards = {"fleet": fleet.board(needs), "service": service.board(needs)}
    boards |= {f"model-{task}": model.board(task, needs.of_task(task)) for task in needs.tasks}
    if needs.outcomes():
        boards["business"] = business.board(needs)
    return {f"{name}.json": to_json(board, name) for name, board in boards.items()}
