# yaml-language-server: $schema=schema.json
#
# Marketing response. Only customers who were sent the offer can answer it, and most say nothing.
# Shows: a composite id, default labels, observed_when with no weight, a field of the label in a formula.
#
#   offers.scored  {"campaign": "spring", "customer": 4711, "score": 0.31, "channel": "letter",
#                   "timestamp": "2026-03-02T09:00:00Z"}
#   orders         {"coupon": {"campaign": "spring"}, "customer": 4711, "ordered": true, "total": 84.5,
#                   "timestamp": "2026-03-05T19:30:00Z"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}

models:
  - name: offer-response
    task: binary
    threshold: 0.2                # A score of 0.2 or more gets the offer.
    predictions:
      topic: offers.scored
      fields:
        id: [campaign, customer]
    labels:
      topic: orders
      fields:
        id: [coupon.campaign, customer]
        label: ordered
        order_value: total
      wait: 14d
      default: 0                  # No order in 14 days is a no.
      # Nobody knows what the others would have done, so recall, accuracy and AUROC are withheld.
      # Precision, which is the response rate, remains.
      observed_when: prediction = 1
    windows: [7d, 30d]
    segments: [campaign, channel]
    outcomes:
      - name: campaign_profit
        unit: euros
        # A 30% margin, less the cost of the offer. A default label has no order_value, hence COALESCE.
        value: 0.3 * COALESCE(order_value, 0) - CASE WHEN channel = 'letter' THEN 0.9 ELSE 0.05 END
      - name: postage               # It needs no label, so it counts every prediction at once.
        unit: euros
        better: lower
        value: CASE WHEN prediction = 1 AND channel = 'letter' THEN 0.9 ELSE 0 END
        without_model: CASE WHEN channel = 'letter' THEN 0.9 ELSE 0 END   # Writing to everyone.
    drift:
      watch: [precision, campaign_profit]
    alerts:
      - name: LettersLoseMoney
        outcome: campaign_profit
        of: per_prediction
        segment: {channel: letter}
        below: 0
        severity: warning
