# Written by `monitor generate rules`.
groups:
- name: model-monitor
  rules:
  - alert: MonitorDown
    expr: max by (job) (up{job="model-monitor"}) == 0 or absent(up{job="model-monitor"})
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: 'The model monitor is down: no model is being watched.'
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorDown" | urlquery }}'
      runbook: |
        # MonitorDown

        ## Meaning

        Prometheus can scrape no monitor process, or has no target for the job at all.

        ## Impact

        No model is watched. Alerts that were firing expire in Alertmanager after an hour, which looks like recovery
        and is not. No event is lost while Kafka still retains it.

        ## Diagnosis

        1. Open Prometheus's Targets page. If the job is not listed, it has another name than the rules expect.
        2. Is the process running? Its last log lines say why it ended: a bad config, a state directory that is locked
           or full, or a port in use. An end with no message is usually the memory limit.
        3. If it runs, fetch `/metrics` from Prometheus's host. By default the monitor listens on 127.0.0.1 only.

        ## Mitigation

        - Mend the cause and start it with the same state directory. It resumes from its last checkpoint, and the
          figures come out as if it had never stopped.
        - If it is unreachable, set `listen` to an address that Prometheus can reach.
        - If the job has another name, run `monitor generate rules` again with `--job`.
  - alert: MonitorMemberDown
    expr: up{job="model-monitor"} == 0 and on (job) max by (job) (up{job="model-monitor"}) == 1
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The monitor at {{ $labels.instance }} is down; others are running.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorMemberDown" | urlquery }}'
      runbook: |
        # MonitorMemberDown

        ## Meaning

        Prometheus cannot scrape one monitor process, while others of the same job answer.

        ## Impact

        In a cluster the other members take over its shards. The figures stay right, with less room for load or for
        another failure. If the processes are not a cluster, this one's models are not watched.

        ## Diagnosis

        1. The alert's `instance` label names the member. Read its last log lines, or its pod's events.
        2. Check `monitor_clock_lag_seconds`: if it is near zero, the others are keeping up.

        ## Mitigation

        - Start the member again, with its own state directory if that survives. With an empty one it rebuilds from
          Kafka.
        - If it was retired on purpose, remove it from Prometheus's targets.
  - alert: MonitorMemberRefused
    expr: monitor_cluster_agrees{job="model-monitor"} == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The monitor at {{ $labels.instance }} takes no part in its cluster.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorMemberRefused" | urlquery }}'
      runbook: |
        # MonitorMemberRefused

        ## Meaning

        A member of a cluster is running but does no work. Its config or release differs from that of the running
        members, or it cannot use the internal topics.

        ## Impact

        The other members go on with their own config, and their figures are right. A change that only this member has
        is not in force. If all the others stop, it takes over, and models that it defines otherwise start afresh.

        ## Diagnosis

        1. The alert's `instance` label names the member. Its log and its page at `/` say what differs.
        2. Compare its config file and `monitor_build_info` with another member's.

        ## Mitigation

        - Finish the rollout, or undo it, so that all members have one config and release.
        - If an internal topic is named, create or correct it as the message says.
        - `cluster.shards` cannot change. Set it back, or start a new cluster under another `kafka.group`.
  - alert: MonitorRestarting
    expr: changes(process_start_time_seconds{job="model-monitor"}[30m]) > 3
    for: 0m
    labels:
      severity: warning
    annotations:
      summary: The monitor at {{ $labels.instance }} has restarted {{ $value }} times in 30 minutes.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorRestarting" | urlquery }}'
      runbook: |
        # MonitorRestarting

        ## Meaning

        The process has started more than three times in half an hour.

        ## Impact

        Figures stay exact across restarts, but they come and go, alerts may be late, and the monitor may never catch
        up.

        ## Diagnosis

        1. Read the log of the run before this one (`kubectl logs --previous`).
        2. An end with no message is usually the memory limit: compare `process_resident_memory_bytes` with it.
        3. A checkpoint that cannot be written ends the process: check `monitor_state_free_bytes`.
        4. A liveness probe ends it when `/-/healthy` fails: see MonitorStalled.

        ## Mitigation

        - Raise the memory limit or enlarge the volume.
        - To need less memory, use fewer `segments` or `windows`, or lower `limits.segment_values`.
  - alert: MonitorStalled
    expr: monitor_healthy{job="model-monitor"} == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: The monitor at {{ $labels.instance }} has stopped reading events.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorStalled" | urlquery }}'
      runbook: |
        # MonitorStalled

        ## Meaning

        The process answers HTTP, but the loop that reads Kafka has stopped turning. `/-/healthy` fails too.

        ## Impact

        No event is read and no alert starts or ends.

        ## Diagnosis

        1. Read the last log lines for what it was doing.
        2. Check the state directory's disk. A network volume that hangs blocks the checkpoint.
        3. Check whether the process is starved of CPU, or swapping.

        ## Mitigation

        - Restart the process. Nothing is lost or counted twice, even after `kill -9`.
        - Point a liveness probe at `/-/healthy`, so that this happens by itself.
  - alert: MonitorKafkaUnreachable
    expr: min by (job) (monitor_broker_reachable{job="model-monitor"}) == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: The monitor cannot reach Kafka.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorKafkaUnreachable" | urlquery }}'
      runbook: |
        # MonitorKafkaUnreachable

        ## Meaning

        The monitor gets no answer from Kafka, or Kafka refuses its login.

        ## Impact

        The models' clocks stand still, so nothing expires and no default label is given. After `max_staleness` the
        window figures are withheld. Firing alerts stay firing, and no new one starts.

        ## Diagnosis

        1. The monitor's front page and its log give the client's error.
        2. Run `monitor check --config FILE --live` on the same host, with the same environment.
        3. If other consumers work, suspect an expired password, token or certificate, or a broker's advertised
           address that this host cannot reach.

        ## Mitigation

        - Restore the brokers or the route to them. The monitor reconnects and catches up by itself.
        - A changed `kafka` section is reloaded. A changed secret in the environment needs a restart.
        - If the outage may outlast the topics' retention, lengthen the retention now.
  - alert: MonitorTopicMissing
    expr: max by (job, topic) (monitor_topic_missing{job="model-monitor"}) == 1
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The monitor's config names the topic {{ $labels.topic }}, which does not exist.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorTopicMissing" | urlquery }}'
      runbook: |
        # MonitorTopicMissing

        ## Meaning

        The config names a topic that Kafka does not have. The monitor never creates an input topic.

        ## Impact

        The models that read this topic lack their predictions or their labels.

        ## Diagnosis

        1. Compare the alert's `topic` label with the cluster's topics. Letter case matters.
        2. Check that `kafka.bootstrap_servers` is the cluster you mean.
        3. If it worked before, ask whether the topic was deleted or renamed.

        ## Mitigation

        - Create the topic, or correct its name in the config. The monitor picks up either without a restart.
  - alert: MonitorTopicPaused
    expr: max by (job, topic) (monitor_topic_paused{job="model-monitor"}) == 1
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The monitor cannot read the topic {{ $labels.topic }}.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorTopicPaused" | urlquery }}'
      runbook: |
        # MonitorTopicPaused

        ## Meaning

        A topic exists but cannot be read: permission is refused, a partition has no leader, or the schema registry
        does not answer.

        ## Impact

        The monitor waits rather than skip records. The models that read this topic fall behind, and after
        `max_staleness` their window figures are withheld.

        ## Diagnosis

        1. The monitor's front page and its log say which of the three it is.
        2. Run `monitor check --config FILE --live` to try the same credentials by hand.

        ## Mitigation

        - Grant Describe and Read on the topic, bring the partition back, or restore the registry. Reading resumes
          where it stopped.
  - alert: MonitorLagging
    expr: max by (job) (monitor_clock_lag_seconds{job="model-monitor"}) > 150 unless on (job) (monitor_broker_reachable{job="model-monitor"} == 0 or monitor_healthy{job="model-monitor"} == 0)
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The monitor is {{ $value | humanizeDuration }} behind.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorLagging" | urlquery }}'
      runbook: |
        # MonitorLagging

        ## Meaning

        A model's clock has been well behind wall time for a quarter of an hour: the monitor is working through a
        backlog, or cannot keep up.

        ## Impact

        Figures and alerts are late by the lag. Past `max_staleness` the window figures are withheld. Alerts found in
        a backlog are sent only if they still fire at its end.

        ## Diagnosis

        1. `monitor_clock_lag_seconds` shows which models. After a first start, an outage or a newly added model it
           should be falling.
        2. `monitor_consumer_lag_records` shows which topic, and `rate(monitor_records_total[5m])` whether traffic has
           grown.
        3. If `rate(process_cpu_seconds_total[5m])` is near 1, or near the container's limit, the monitor is short of
           CPU.
        4. If `monitor_checkpoint_duration_seconds` is several seconds, the disk is slow.

        ## Mitigation

        - If the lag is falling, wait.
        - Otherwise give the process a whole core and a faster disk, or use fewer segments and features.
        - If one process cannot keep up, run a cluster.
  - alert: MonitorStale
    expr: count by (job) (max by (job, model) (monitor_model_stale{job="model-monitor"} == 1 unless delta(monitor_clock_lag_seconds{job="model-monitor"}[10m]) < 0)) unless on (job) (monitor_broker_reachable{job="model-monitor"} == 0 or monitor_healthy{job="model-monitor"} == 0)
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: The monitor is not catching up, and has no current figures for {{ $value }} of the models.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorStale" | urlquery }}'
      runbook: |
        # MonitorStale

        ## Meaning

        A model's clock is more than `max_staleness` behind wall time and is not catching up, though Kafka answers.

        ## Impact

        Its window figures are withheld, so dashboards are empty. If the model got worse now, nobody would be told.

        ## Diagnosis

        1. `monitor_model_stale == 1` lists the models. The monitor's front page says what holds them.
        2. If MonitorTopicMissing or MonitorTopicPaused fires too, that is the cause.
        3. If `monitor_consumer_lag_records` grows while records are read, the monitor is too slow: see
           MonitorLagging.
        4. If the lag stays put, an open transaction may hold a partition. The front page names it; end it, or
           raise `max_staleness` if transactions are meant to last that long.
        5. In a cluster, the clock holds while a shard is being rebuilt.

        ## Mitigation

        - Remove what holds the topic, or add CPU. The figures return, complete, once the backlog is read.
        - If the backlog nears the topics' retention, lengthen the retention.
  - alert: MonitorExportsNoModels
    expr: max by (job) (up{job="model-monitor"}) == 1 unless on (job) model_info{job="model-monitor"} unless on (job) (monitor_broker_reachable{job="model-monitor"} == 0 or monitor_healthy{job="model-monitor"} == 0)
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: The monitor is running, but exports no model.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorExportsNoModels" | urlquery }}'
      runbook: |
        # MonitorExportsNoModels

        ## Meaning

        The monitor answers, but no process of the job exports any model.

        ## Impact

        No model has figures, and no model alert is judged.

        ## Diagnosis

        1. Fetch `/-/ready`. It fails while the state is being restored.
        2. In a cluster, one member merges the shards and exports the models. Look in each member's log for an
           internal topic that is missing or refused, or for members whose configs disagree.
        3. If `/metrics` does show `model_info`, a relabelling rule in Prometheus drops it.

        ## Mitigation

        - Give every member the same config and release, and the rights to its internal topics.
        - Keep the `model_*` series in Prometheus's `metric_relabel_configs`.
  - alert: MonitorExportsTwice
    expr: count by (job) (count by (job, model) (model_info{job="model-monitor"}) > 1)
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Several monitors export {{ $value }} of the models.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorExportsTwice" | urlquery }}'
      runbook: |
        # MonitorExportsTwice

        ## Meaning

        Several processes of one job have been exporting the same model. Only one should, even in a cluster.

        ## Impact

        Dashboards take the larger of two figures, which may come from different data. Webhooks may be told of each
        alert twice.

        ## Diagnosis

        1. Query `model_info` to see the instances.
        2. They may be copies started without a `cluster` section, two installations (staging and production) scraped
           as one job, or one process scraped at two addresses.

        ## Mitigation

        - Stop the extra copy, or give all of them the same `cluster` section.
        - Give each installation a job name of its own, and scrape each process once.
  - alert: MonitorCannotCheckpoint
    expr: monitor_checkpoint_age_seconds{job="model-monitor"} > 300 unless monitor_healthy{job="model-monitor"} == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: The monitor at {{ $labels.instance }} has not saved its state for {{ $value | humanizeDuration }}.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorCannotCheckpoint" | urlquery }}'
      runbook: |
        # MonitorCannotCheckpoint

        ## Meaning

        The state has not reached the disk for over five minutes.

        ## Impact

        The figures are still right. After a restart, all since the last checkpoint is read again from Kafka; what
        Kafka no longer retains by then is lost.

        ## Diagnosis

        1. Read the log. A write that fails ends the process, so this alert points to a disk that hangs, or to a loop
           that is busy elsewhere.
        2. Check `monitor_state_free_bytes`, and that the volume is mounted and writable.
        3. `monitor_checkpoint_duration_seconds` shows whether the disk was slowing down.

        ## Mitigation

        - Free or add space, or move the state directory to a working disk while the monitor is stopped.
        - Do not delete files inside the state directory: it holds the waiting predictions and the baselines.
  - alert: MonitorDiskFilling
    expr: monitor_state_free_bytes{job="model-monitor"} < 256 * 2^20 or (monitor_state_free_bytes{job="model-monitor"} and monitor_state_free_bytes{job="model-monitor"} offset 1h and predict_linear(monitor_state_free_bytes{job="model-monitor"}[6h], 86400) < 0)
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: The monitor at {{ $labels.instance }} has {{ $value | humanize1024 }}B left for its state.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorDiskFilling" | urlquery }}'
      runbook: |
        # MonitorDiskFilling

        ## Meaning

        The state directory's disk has under 256 MiB left, or will be full within a day at the present rate.

        ## Impact

        When it is full the monitor cannot checkpoint, and stops.

        ## Diagnosis

        1. Check whether the state directory is what grows, or something else on the same disk.
        2. `monitor_remembered_events` shows which model holds the most. Each event is kept for `wait` + `lateness`,
           so a new model grows for that long and then levels off.

        ## Mitigation

        - Enlarge the volume.
        - Or shorten `labels.wait` to what labels need (see `model_label_delay_seconds`). A changed `wait` starts that
          model afresh.
  - alert: MonitorCannotDeliver
    expr: min by (job, target) (monitor_delivery_ok{job="model-monitor"}) == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: The monitor cannot deliver alerts to {{ $labels.target }}.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorCannotDeliver" | urlquery }}'
      runbook: |
        # MonitorCannotDeliver

        ## Meaning

        Requests to an Alertmanager or a webhook keep failing. The `target` label is its place under `alerting` in the
        config.

        ## Impact

        That target hears of no new model alert. In an Alertmanager, those already firing expire after an hour, as if
        resolved. Other targets are not held up.

        ## Diagnosis

        1. The monitor's front page shows the last error, and every alert that is firing now. Read those first.
        2. 401 or 403 means credentials, 404 a wrong path, and a certificate error a missing `ca_file`.
        3. Try the URL from the monitor's host.

        ## Mitigation

        - Restore the target or correct its entry. The monitor keeps trying, and sends what still fires.
        - If the monitor may not reach Alertmanager at all, let Prometheus relay the alerts: `monitor generate rules
          --relay`.
  - alert: MonitorNotificationsDropped
    expr: sum by (job, target) (increase(monitor_notifications_dropped_total{job="model-monitor"}[1h]) > 0)
    for: 0m
    labels:
      severity: warning
    annotations:
      summary: The monitor has given up on some notifications to {{ $labels.target }}.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorNotificationsDropped" | urlquery }}'
      runbook: |
        # MonitorNotificationsDropped

        ## Meaning

        In the last hour the monitor gave up on telling a target that an alert had started or ended.

        ## Impact

        Someone may have missed an alert, or may believe that one still fires.

        ## Diagnosis

        1. The log gives the reason. Either the target refused the request itself (HTTP 400, 413 or 422), or it was
           down until 10,000 newer notifications waited.
        2. `model_alert_firing` shows what fired in that time.

        ## Mitigation

        - Mend the target: see MonitorCannotDeliver.
        - Tell the owners of the models whose alerts were missed.
  - alert: MonitorReloadFailed
    expr: min by (job) (monitor_config_last_reload_successful{job="model-monitor"}) == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The monitor refused its changed config, and runs on with the old one.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorReloadFailed" | urlquery }}'
      runbook: |
        # MonitorReloadFailed

        ## Meaning

        The config file was changed, and the monitor refused it. The previous config still runs.

        ## Impact

        The change is not in effect. If the file is invalid, the next restart will fail.

        ## Diagnosis

        1. The monitor's front page and its log name the key and the fix.
        2. `monitor check --config FILE` tests the file. Run it with the monitor's environment.

        ## Mitigation

        - Correct the file or put the old one back. The monitor reads it again by itself, or on SIGHUP.
        - If it names a variable that the environment lacks, restart the monitor with that variable set.
  - alert: MonitorDeadLettersDropped
    expr: sum by (job) (increase(monitor_dead_letters_total{job="model-monitor", result="dropped"}[1h]) > 0)
    for: 0m
    labels:
      severity: warning
    annotations:
      summary: The monitor could not write some rejected records to the dead-letter topic.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorDeadLettersDropped" | urlquery }}'
      runbook: |
        # MonitorDeadLettersDropped

        ## Meaning

        In the last hour, rejected records could not be copied to `kafka.dead_letter_topic`.

        ## Impact

        No figure changes, and the records are still counted as rejected. Their copies are missing, so they cannot be
        inspected or sent again from there.

        ## Diagnosis

        1. The monitor's front page and its log give the producer's error.
        2. Check that the topic exists, that the monitor may write to it, and that its `max.message.bytes` fits the
           records.

        ## Mitigation

        - Create the topic or grant the right.
        - If the cause is a flood of bad records, mend their producer: see ModelEventsRejected.
  - alert: MonitorSeriesWithheld
    expr: count by (job) (max by (job, model) (monitor_series_withheld{job="model-monitor"}) > 0)
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The monitor is past its limit of series, and leaves out the segments of {{ $value }} of the models.
      runbook_url: '{{ $externalURL }}/alerts?search={{ "MonitorSeriesWithheld" | urlquery }}'
      runbook: |
        # MonitorSeriesWithheld

        ## Meaning

        The models have more series than `limits.series`, so those with the most segment series export none of them.

        ## Impact

        Their segment panels are empty. Totals, outcomes and the monitor's own judging of alerts are unaffected.

        ## Diagnosis

        1. `monitor_series_withheld` shows which models, and how many series each would add.
        2. A model has a series for each metric, window and segment value. Look for a segment with very many values,
           such as a user id.

        ## Mitigation

        - Remove that segment, use fewer windows, or lower `limits.segment_values`.
        - Or raise `limits.series`, if Prometheus has the room.
