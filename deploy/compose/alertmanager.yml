route:
  receiver: chat
  group_by: [alertname, model]
  routes:
    - matchers: ['severity="critical"']
      receiver: pager

# Until these are filled in, alerts show on Alertmanager's own page and go no further.
receivers:
  - name: pager
    # pagerduty_configs: [{routing_key_file: /run/secrets/pagerduty}]
  - name: chat
    # slack_configs: [{api_url_file: /run/secrets/slack, send_resolved: true}]

inhibit_rules:
  # While a model's quality pages, the early signs of the same trouble add nothing.
  - source_matchers: ['alertname="ModelDrift"']
    target_matchers: ['alertname=~"ModelInputDrift|ModelEstimatedDrop"']
    equal: [model]
  - source_matchers: ['alertname="MonitorStale"']
    target_matchers: ['alertname="MonitorLagging"']
    equal: [job]
