# yaml-language-server: $schema=schema.json
#
# Turbulence on a leg of a flight. Aircraft report every rough leg, but only one smooth leg in ten.
# Shows: named classes, weights that come with the label, outcomes in two units, an alert on one segment.
#
#   turbulence.forecasts  {"flight": "XY212-0302", "leg": 3, "risk": 0.41, "route": "atlantic", "seats": 280,
#                          "wind_shear": 7.5, "timestamp": 1772442000}
#   turbulence.reports    {"flight": "XY212-0302", "leg": 3, "air": "rough", "one_in": 1, "timestamp": 1772449200}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}

models:
  - name: turbulence
    task: binary
    classes: [smooth, rough]
    positive: rough
    threshold: 0.3                # A risk of 0.3 or more stops the cabin service and seats everyone.
    predictions:
      topic: turbulence.forecasts
      fields:
        id: [flight, leg]
        score: risk
    labels:
      topic: turbulence.reports
      fields:
        id: [flight, leg]
        label: air
        one_in: one_in            # Mapped here, so it is read from the report.
      wait: 24h
      weight: one_in              # Unweighted, precision would look far better than it is.
    windows: [24h, 7d]
    segments: [route]
    features: [wind_shear]
    outcomes:
      - name: injury_costs_avoided
        unit: dollars
        # A warning in time avoids $12 a seat in expected claims. A needless one loses $1 a seat in sales.
        value: {tp: 12 * seats, fp: -seats, fn: 0, tn: 0}
      - name: service_time_lost   # It needs no label, so every leg counts, reported or not.
        unit: minutes
        better: lower
        value: 20 * prediction
    drift:
      watch: [recall, auroc]
    alerts:
      - {name: RoughAirMissed, metric: recall, window: 24h, below: 0.8, for: 30m}
      - {name: AtlanticFalseAlarms, metric: false_positive_rate, segment: {route: atlantic}, window: 7d,
         above: 0.25, severity: warning}
