# yaml-language-server: $schema=schema.json
#
# Card fraud. A blocked payment never gets a chargeback, and an honest one gets no label at all.
# Shows: nested fields, default labels, a holdout with weights, shadow versions, money by confusion cell.
#
#   payments.scored       {"payment": {"id": "p-81", "amount": 240.0, "country": "DE"}, "env": "prod",
#                          "score": 0.93, "holdout": false, "version": "v7", "timestamp": "2026-03-02T09:00:00Z"}
#   payments.chargebacks  {"payment_id": "p-17", "fraud": true, "timestamp": "2026-03-20T16:00:00Z"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}

models:
  - name: card-fraud
    task: binary
    threshold: 0.8                # A score of 0.8 or more blocks the payment.
    predictions:                  # Those with "shadow": true count only in the `version` segment.
      topic: payments.scored
      where: {env: prod}
      fields: {id: payment.id, amount: payment.amount, country: payment.country}
    labels:
      topic: payments.chargebacks
      fields: {id: payment_id, label: fraud}
      wait: 30d
      default: 0                  # No chargeback in 30 days: the payment was honest.
      # One payment in 20 is a holdout, let through whatever its score. Those are the only
      # high scores whose truth is seen, so each stands for 20.
      observed_when: prediction = 0 OR holdout
      weight: CASE WHEN prediction = 1 THEN 20 ELSE 1 END
    windows: [24h, 7d, 30d]
    segments: [country]
    features: [amount, country]
    outcomes:
      - name: losses_prevented
        unit: dollars
        # Blocked fraud saves the amount and a $15 fee. A blocked honest payment loses the 2% margin.
        value: {tp: amount + 15, fp: -0.02 * amount, fn: 0, tn: 0}
      - name: fraud_losses
        unit: dollars
        better: lower
        value: {tp: 0, fp: 0, fn: amount + 15, tn: 0}
        per: amount                       # Losses for each dollar of payments.
        without_model: label * (amount + 15)
    alerts:
      - {name: RecallFloor, metric: recall, window: 7d, below: 0.6, for: 1h}
      # This one needs no label, so it speaks 30 days sooner.
      - {name: BlockingTooMuch, metric: positive_rate, window: 24h, above: 0.25}
