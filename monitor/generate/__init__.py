"""Prometheus rules, Grafana dashboards and the config's schema, made from the registries."""
