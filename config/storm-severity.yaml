# yaml-language-server: $schema=schema.json
#
# Storm severity, from 1 to 5. Calling a 5 a 4 is a small mistake; calling it a 1 is not.
# Shows: ordered classes, an array of probabilities, both kinds of event in one topic, long windows.
#
#   storms  {"type": "forecast", "storm": "S-204", "p": [0.05, 0.15, 0.5, 0.25, 0.05], "coast": "gulf",
#            "timestamp": "2026-03-02T06:00:00Z"}
#   storms  {"type": "survey", "storm": "S-204", "severity": 4, "timestamp": "2026-03-06T12:00:00Z"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}

models:
  - name: storm-severity
    task: multiclass
    classes: [1, 2, 3, 4, 5]      # The order of the array `p`.
    ordered: true                 # Adds mae and weighted_kappa, and makes the classes numbers in formulas.
    predictions:
      topic: storms
      where: {type: forecast}
      fields: {id: storm, probabilities: p}
    labels:
      topic: storms
      where: {type: survey}
      fields: {id: storm, label: severity}
      wait: 14d
    windows: [30d, 1y, all]       # Storms are few, so short windows would be empty.
    segments: [coast]
    outcomes:
      - name: outage_time_added   # Each level too low leaves repair crews 6 hours short.
        unit: hours
        better: lower
        value: 6 * GREATEST(label - prediction, 0)
      - name: idle_crew_cost      # Each level too high pays crews to stand by.
        unit: dollars
        better: lower
        value: 8000 * GREATEST(prediction - label, 0)
        without_model: 8000 * (5 - label)   # Always preparing for the worst.
    drift:
      baseline: 1y                # Every season once.
    alerts:
      - {name: OffByALevel, metric: mae, window: 30d, above: 1, min_samples: 10}
      - {name: WorstStormsMissed, metric: recall, class: 5, window: 1y, below: 0.5, min_samples: 10, severity: warning}
