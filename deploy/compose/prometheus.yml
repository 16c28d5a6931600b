global:
  scrape_interval: 5s  # For the demo. 15s to 60s is enough for real models.
  evaluation_interval: 15s

rule_files: [rules/model-monitor.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: model-monitor  # The rules look for this name.
    static_configs: [{targets: ["monitor:9464"]}]
