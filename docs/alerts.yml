# Prometheus alert rules for the metrics of "dbqueue console". See monitoring.md.
#
# How long a queue may wait is set in the database, by dbqueue.health_max_age and each queue's alert_after. These rules
# follow dbqueue.health, so they have no such limits of their own. They expect the scrape job to be named "dbqueue".
groups:
  - name: dbqueue
    rules:
      - alert: DbqueueConsoleDown
        expr: up{job="dbqueue"} == 0 or absent(up{job="dbqueue"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape the dbqueue console, so no other alert of dbqueue can fire.

      - alert: DbqueueDatabaseDown
        expr: dbqueue_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The database of {{ $labels.instance }} does not answer the console.

      - alert: DbqueueError
        expr: dbqueue_health_entity_problems{severity="error"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.entity }} has an error. SELECT * FROM dbqueue.health gives the cause and the remedy.'

      - alert: DbqueueWarning
        expr: dbqueue_health_entity_problems{severity="warning"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.entity }} has a warning. SELECT * FROM dbqueue.health gives the cause and the remedy.'

      # Most stops are warnings, such as a stopped QTM, a failing handler or a wrong password.
      - alert: DbqueueLastingWarning
        expr: dbqueue_health_entity_problems{severity="warning"} > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.entity }} has had a warning for 15 minutes, and its messages may have stopped. See dbqueue.health.'

      # Health has no row if each message expires, or its dead letter is consumed, before the threshold.
      - alert: DbqueueEveryAttemptFails
        expr: increase(dbqueue_queue_failed_total[10m]) >= 5 and increase(dbqueue_queue_dequeued_total[10m]) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Attempts keep failing in queue {{ $labels.queue }}, and none has succeeded for 10 minutes.

      # Health notices this only once messages have waited.
      - alert: DbqueueNoWorkers
        expr: dbqueue_workers_connected == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No worker is connected to group {{ $labels.worker_group }}.

  # For "dbqueue console --domain". The catalog is one of its data sources, so its own problems fire in both groups.
  - name: dbqueue-domain
    rules:
      - alert: DbqueueDomainUnchecked
        expr: dbqueue_domain_up == 0 unless dbqueue_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The catalog cannot ask its sites. SELECT * FROM dbqueue.domain_health() shows why.

      - alert: DbqueueSiteDown
        expr: dbqueue_domain_data_source_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Data source {{ $labels.data_source }} cannot be checked. dbqueue status --domain gives the cause.

      - alert: DbqueueSiteError
        expr: dbqueue_domain_health_problems{severity="error"} > 0 unless ignoring (severity) dbqueue_domain_data_source_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Data source {{ $labels.data_source }} has errors. dbqueue status --domain gives the causes and the remedies.

      - alert: DbqueueSiteWarning
        expr: dbqueue_domain_health_problems{severity="warning"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Data source {{ $labels.data_source }} has warnings. dbqueue status --domain gives the causes and the remedies.

      - alert: DbqueueSiteLastingWarning
        expr: dbqueue_domain_health_entity_problems{severity="warning"} > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.entity }} at {{ $labels.data_source }} has had a warning for 15 minutes. See dbqueue status --domain.'
