# yaml-language-server: $schema=schema.json
#
# Power demand. Each hour is forecast three times, and its meter reading may be corrected later.
# Shows: regression, horizons as variants, local time, corrections, a cost for each MWh, gain over a simple rule.
#
#   demand.forecasts  {"region": "north", "hour": "2026-03-03T18", "horizon": "24h", "mw": 5210.0,
#                      "same_hour_last_week": 5040.0, "issued": "2026-03-02 18:00"}
#   demand.metered    {"region": "north", "hour": "2026-03-03T18", "mw": 5302.5, "read": "2026-03-03 19:00"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}

models:
  - name: power-demand
    task: regression
    timezone: America/Chicago     # The timestamps name no zone.
    predictions:
      topic: demand.forecasts
      fields:
        id: [region, hour]
        variant: horizon          # 1h, 24h and 168h: one reading labels all three.
        prediction: mw
        timestamp: issued
      # Power is bought on the day-ahead forecast, so only that one enters the totals and the money.
      # Every horizon has its own figures in the `variant` segment.
      primary: horizon = '24h'
    labels:
      topic: demand.metered
      fields:
        id: [region, hour]
        label: mw                 # A later reading of the same hour replaces the first.
        timestamp: read
      wait: 10d                   # Longer than the longest horizon, with room for corrections.
    windows: [24h, 7d, 30d]
    segments: [region]
    outcomes:
      - name: imbalance_cost
        unit: dollars
        better: lower
        # A shortfall is met by peaker plants at $120 a MWh. A surplus is sold at a loss of $25.
        value: 120 * GREATEST(label - prediction, 0) + 25 * GREATEST(prediction - label, 0)
        per: label                # Dollars for each MWh served.
        without_model: >-
          120 * GREATEST(label - same_hour_last_week, 0) + 25 * GREATEST(same_hour_last_week - label, 0)
    drift:
      baseline: 28d               # A week of hourly readings is too few to learn from.
    alerts:
      - {name: Biased, metric: bias, window: 7d, below: -100, above: 100, severity: warning}
      - {name: HourAheadOff, metric: mape, segment: {variant: 1h}, window: 24h, above: 0.03, min_samples: 20}
      - {name: WorseThanLastWeeksLoad, outcome: imbalance_cost, of: gain, window: 7d, below: 0}
