# Written by `monitor generate rules`.
groups:
- name: model-monitor-relay
  rules:
  - alert: ModelDrift
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelDrift"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelDrift", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelDrift" | urlquery }}'
      runbook: |
        # ModelDrift

        ## Meaning

        The model's quality is worse than its baseline, by more than chance and its usual daily swings explain. The
        alert says which figure fell, from what to what, since when, and on how many labelled predictions.

        ## Impact

        The model is making more mistakes now. Where it has outcomes, the alert estimates what that costs a day.

        ## Diagnosis

        1. Compare the alert's start with deploys. If it names a version, or the model's page shows the drop in one
           value of `version`, that release is the likely cause. With slow labels, the cause is older than the alert.
        2. Look at the features on the model's page. One that has gone missing or changed scale means a broken input,
           not a worn model.
        3. Look at the segments. A drop in one of them points to one source of traffic.
        4. Look at label coverage, and at ModelLabelsMissing. If only some kinds of label arrive, or their meaning has
           changed, the model may be fine.
        5. If all of these are normal, the world has changed since the model was trained.

        ## Mitigation

        - Roll back the release, or mend the input. The alert ends once new labels show the baseline's quality again.
          No data never ends it.
        - If the model is worn, hand it to its owners for retraining, and silence the alert in Alertmanager meanwhile.
        - To accept the new quality as normal, set `drift.since` to a date after the change. The baseline is learned
          again from there.
  - alert: ModelOutcomeDrift
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelOutcomeDrift"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelOutcomeDrift", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelOutcomeDrift" | urlquery }}'
      runbook: |
        # ModelOutcomeDrift

        ## Meaning

        One of the model's outcomes is worse than its baseline, though no drop in quality has shown. An outcome is
        judged by its gain, its ratio or its value for each prediction, so more or less traffic alone does not raise
        this.

        ## Impact

        The model is worth less than it was. The alert estimates by how much a day.

        ## Diagnosis

        1. Read the outcome's formula, and look at the fields that it names. Prices and amounts move by themselves,
           and a change from dollars to cents looks the same.
        2. Look at the outcome by segment on the model's page. The mix of traffic may have moved to cases that are
           worth less.
        3. Check `model_outcome_skipped`: if a field has gone missing, the outcome now counts other events than
           before.
        4. Mistakes may have moved to the costly cases while their number stayed the same.

        ## Mitigation

        - If a field is wrong, mend its producer or the formula. A changed formula starts that outcome afresh.
        - For a binary model, see whether another threshold would pay better: `model_best_threshold`.
        - If this is the new normal, set `drift.since`. If it should page, name the outcome in `drift.watch`.
  - alert: ModelInputDrift
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelInputDrift"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelInputDrift", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelInputDrift" | urlquery }}'
      runbook: |
        # ModelInputDrift

        ## Meaning

        The model's inputs, or its own scores, no longer look as they did in the baseline. The alert names the
        features that moved.

        ## Impact

        None is known yet. It needs no labels, so it can come days before ModelDrift, but a model often does as well
        on shifted inputs.

        ## Diagnosis

        1. Look at the features on the model's page. A sudden rise in missing, unseen or out-of-range values is
           usually a fault upstream: a renamed field, a new unit, a failed lookup.
        2. Compare its start with deploys of the model and of whatever feeds it.
        3. A slow shift, or one that comes with a campaign or a season, is usually real.
        4. Look at the measured quality, and at the estimate from scores if the model has one.

        ## Mitigation

        - If an input is broken, mend its producer.
        - If the shift is real and quality holds, set `drift.since` to accept it, or remove a feature that always
          moves from `features`.
        - If it is real and large, tell the model's owners before the labels do.
  - alert: ModelEstimatedDrop
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelEstimatedDrop"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelEstimatedDrop", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelEstimatedDrop" | urlquery }}'
      runbook: |
        # ModelEstimatedDrop

        ## Meaning

        The quality that the model's own scores imply has fallen: it is less sure of its predictions than it was. No
        label has confirmed this yet.

        ## Impact

        If the scores are still calibrated, measured quality will fall by about as much when the labels come. The
        estimate cannot see a model that is confidently wrong.

        ## Diagnosis

        1. On the model's page, see how well the estimate has followed the measured figure so far.
        2. Look at the features for an input that has moved or gone missing.
        3. Look at the `version` segment. A new version may score on another scale without being worse.
        4. Have a random sample of recent predictions labelled early. `model_labels_needed` says how many.

        ## Mitigation

        - Mend the input or roll back the release, if either is the cause.
        - If the traffic has become harder, send the doubtful cases to review until the model is retrained.
        - If labels show that quality holds, set `drift.since` to accept the new scores.
  - alert: ModelSilent
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelSilent"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelSilent", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelSilent" | urlquery }}'
      runbook: |
        # ModelSilent

        ## Meaning

        The model has made no prediction for longer than it usually pauses at this time of day and week. The monitor
        is up to date, so it is the predictions that have stopped.

        ## Impact

        Either the model is not serving, or it serves unwatched. Its windows are emptying, and its other alerts stay
        as they are.

        ## Diagnosis

        1. Check the model's service. Is it getting requests?
        2. See whether its topic still gets records: `rate(monitor_records_total[5m])`. If not, the producer has
           stopped or writes elsewhere.
        3. If it does, they are no longer for this model. The model's page counts the records that were read, routed
           and rejected; look for a changed `model` field, or one that `where` no longer matches.
        4. `monitor check --config FILE --live` tries the config on the newest records.

        ## Mitigation

        - Restore the service or its producer, or bring the config in line with the events. The alert ends when
          predictions come again.
        - If the model is retired, remove it from the config. That ends its alerts.
  - alert: ModelLabelsMissing
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelLabelsMissing"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelLabelsMissing", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelLabelsMissing" | urlquery }}'
      runbook: |
        # ModelLabelsMissing

        ## Meaning

        The model is not getting the labels that it needs. The summary says which of three cases this is:

        - No label has come for longer than is usual.
        - Labels come, but none joins a prediction.
        - Predicted negatives get labels, and predicted positives do not.

        ## Impact

        In the first two cases quality cannot be judged, so ModelDrift cannot fire, and no default label is given for
        that time. In the third, the metrics mislead.

        ## Diagnosis

        1. No labels: check the job that writes them, and `rate(monitor_records_total[5m])` for their topic.
        2. None joins: run `monitor check --config FILE --live`. It compares the ids of both topics and names the
           likely cause. Check too that labels come within `labels.wait` of their predictions.
        3. Just after a first start, labels may be for predictions that Kafka no longer holds. That ends by itself.
        4. No labels for positives: ask whether acting on a prediction hides its truth, as blocking a payment does.

        ## Mitigation

        - Restart the job, and have it send what was missed. Labels within `wait` still join, and sending one twice
          does no harm.
        - Correct `fields.id`, or lengthen `labels.wait`. Either starts the model afresh from what Kafka retains.
        - For hidden truth, set `labels.observed_when`, and `labels.weight` if some positives are let through as a
          holdout.
  - alert: ModelEventsRejected
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelEventsRejected"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelEventsRejected", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelEventsRejected" | urlquery }}'
      runbook: |
        # ModelEventsRejected

        ## Meaning

        A larger share of the model's predictions, or of its labels, is being set aside than is usual. The alert gives
        the commonest reasons.

        ## Impact

        The figures rest on the remaining events. If those set aside are of one kind, such as one version's, the
        figures are biased.

        ## Diagnosis

        1. `late`: the timestamps are more than `wait` + `lateness` old. Look for a backfill, or a timestamp read from
           the wrong field.
        2. `future`: they are over an hour ahead. Check the producer's clock and the model's `timezone`.
        3. `conflict`: different predictions share an id. Check `fields.id`.
        4. Any other reason means that a field is missing or has a wrong value, usually after a producer's deploy.
           `monitor check --config FILE --live` shows which. The log has the topic, partition and offset of some such
           records.

        ## Mitigation

        - Mend the producer, or map the changed field under `fields`.
        - Tell several predictions of one truth apart by `variant`. For events that are rightly old, raise
          `labels.lateness`.
        - Send the mended events again. Any that were already counted are recognised as duplicates.
  - alert: ModelDataGap
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert="ModelDataGap"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelDataGap", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelDataGap" | urlquery }}'
      runbook: |
        # ModelDataGap

        ## Meaning

        Records of one of the model's topics were lost before the monitor could read them. The alert fires for an hour
        after the gap is found.

        ## Impact

        Windows that span the gap count too little, outcomes a day included. Where labels may have been lost, no
        default label is given.

        ## Diagnosis

        The `reason` label of `monitor_gaps_total` says what happened:

        - `retention`: Kafka deleted the records while the monitor was down or behind.
        - `recreated`: the topic was deleted and made again.
        - `truncated`: a broker lost the end of a partition, as after an unclean leader election.
        - `unreadable`: a batch was corrupt. The log has its partition and offset.

        ## Mitigation

        - If the events exist elsewhere, send them to the topic again. Those not yet `late` are counted, and none is
          counted twice.
        - Keep the topics' retention well above the longest outage that you expect.
        - Tell those who read the outcomes which period is incomplete.
  - alert: ModelThreshold
    expr: max by (job, model, alert, severity) (model_alert_firing{job="model-monitor", alert!="ModelDrift", alert!="ModelOutcomeDrift", alert!="ModelInputDrift", alert!="ModelEstimatedDrop", alert!="ModelSilent", alert!="ModelLabelsMissing", alert!="ModelEventsRejected", alert!="ModelDataGap"}) == 1 or (max by (job, model, alert, severity) (ALERTS{job="model-monitor", alertname="ModelThreshold", alertstate="firing"}) unless on (job) model_alert_firing{job="model-monitor"})
    for: 0m
    labels:
      severity: '{{ $labels.severity }}'
    annotations:
      summary: '{{ $labels.model }}: {{ $labels.alert }} is firing. The model''s page has the figures.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "ModelThreshold" | urlquery }}'
      runbook: |
        # Threshold

        ## Meaning

        A limit under a model's `alerts` in the config has been crossed, for as long as its `for` and on at least
        `min_samples` events. The alert's summary gives the figure, its window and the limit.

        ## Impact

        That is for the owner of the limit to say. The model's page shows what its outcomes are worth now.

        ## Diagnosis

        1. Open the model's page. Did the figure fall at one moment, or slide?
        2. Look at the interval around the figure. If it spans the limit, the sample may be too small to tell.
        3. Look at the segments, `version` first: a drop in one value points to a deploy or to one source of traffic.
        4. Look at label coverage and rejected events. If only some kinds of label arrive, the model looks worse than
           it is.
        5. An outcome a day also moves with traffic and prices. Compare its value for each prediction.

        ## Mitigation

        - Roll back the model or mend its inputs. The alert ends when the window's figure is back within the limit,
          which can take as long as the window.
        - An empty window never ends it.
        - If the limit is too tight, change it, or raise `for` or `min_samples`. The config is reloaded without a
          restart.
