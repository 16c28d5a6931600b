# Made from config/demo.yaml.
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}
  group: model-monitor-demo

models:
  # Card payments. Verdicts come late, and a fifth of them never come.
  - name: fraud
    task: binary
    predictions:
      topic: demo-fraud-scores
    labels:
      topic: demo-fraud-verdicts
      fields: {label: is_fraud}
      wait: 10m
    windows: [5m, 1h]
    segments: [country, channel]
    features: [amount, account_age_days, channel]
    outcomes:
      - name: losses_prevented
        unit: dollars
        value: {tp: amount, fp: -8, fn: 0, tn: 0}  # Blocking a good customer costs $8.
    alerts:
      - {name: PrecisionFloor, metric: precision, window: 5m, below: 0.78, for: 5s, min_samples: 3000}
    drift:
      baseline: 30m
      watch: [precision, recall, auroc]

  # Support tickets. The label is the team that closed the ticket.
  - name: ticket-routing
    task: multiclass
    predictions:
      topic: demo-ticket-routes
    labels:
      topic: demo-ticket-closures
      fields: {label: closed_by}
      wait: 10m
    windows: [5m, 1h]
    segments: [language]
    features: [words, language]
    outcomes:
      - name: triage_time_saved
        unit: minutes
        value: CASE WHEN prediction = label THEN 2 ELSE -5 END
    alerts:
      - {name: AccuracyFloor, metric: accuracy, window: 5m, below: 0.75, min_samples: 500}
    drift:
      baseline: 30m

  # Each substation's load in the next minute, in MW. Peakers cover a shortfall at $180 a MWh.
  - name: power-demand
    task: regression
    predictions:
      topic: demo-power-forecasts
    labels:
      topic: demo-power-readings
      fields: {label: megawatts}
      wait: 10m
    windows: [5m, 1h]
    segments: [region]
    features: [temperature]
    outcomes:
      - name: peaker_cost
        unit: dollars
        value: GREATEST(label - prediction, 0) / 60 * 180
        per: label / 60  # The ratio is dollars for each MWh delivered.
        without_model: GREATEST(label - load_yesterday, 0) / 60 * 180
        better: lower
    alerts:
      - {name: PeakerCostCeiling, outcome: peaker_cost, window: 1h, above: 400000}  # A day.
    drift:
      baseline: 30m

alerting:
  alertmanagers: [http://alertmanager:9093]
  external_url: http://localhost:9464
