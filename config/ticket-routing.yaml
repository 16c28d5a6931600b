# yaml-language-server: $schema=schema.json
#
# Ticket routing. A model picks each ticket's queue, and a random few are audited.
# Shows: multiclass with probabilities, minutes saved, a figure projected from a sample, an alert on one class.
#
#   tickets.routed   {"ticket": "T-1042", "queues": {"billing": 0.7, "technical": 0.2, "security": 0.1},
#                     "language": "en", "words": 84, "timestamp": "2026-03-02T09:00:00Z"}
#   tickets.audited  {"ticket": "T-1042", "right_queue": "Billing", "timestamp": "2026-03-02T15:00:00Z"}
kafka:
  bootstrap_servers: ${KAFKA_BOOTSTRAP_SERVERS:-localhost:9092}

models:
  - name: ticket-routing
    task: multiclass              # The classes are learned from the events, whatever their letter case.
    predictions:                  # With no `prediction` field, the most probable queue is the prediction.
      topic: tickets.routed
      fields: {id: ticket, probabilities: queues}
    labels:
      topic: tickets.audited
      fields: {id: ticket, label: right_queue}
      wait: 3d
    windows: [24h, 7d]
    segments: [language]
    features: [words, language]
    outcomes:
      - name: triage_time_saved
        unit: minutes
        # The right queue saves 4 minutes of triage. A wrong one costs 10, or 45 for a security ticket.
        value: CASE WHEN prediction = label THEN 4 WHEN label = 'security' THEN -45 ELSE -10 END
    alerts:
      # `per_day` holds audited tickets only. `projected_per_day` scales them up to all tickets.
      - {name: SavesTooLittle, outcome: triage_time_saved, of: projected_per_day, window: 7d, below: 60}
      - {name: SecurityTicketsMissed, metric: recall, class: security, window: 7d, below: 0.9}
