# For "promtool test rules". Each case lists every alert that fires, so one that must stay silent is tested too.
rule_files: [../../docs/alerts.yml]
evaluation_interval: 1m

tests:
  - name: all is well, with some failures, brief troubles and a restart
    interval: 1m
    input_series:
      - { series: 'up{job="dbqueue"}', values: 1x5 0 1x30 }
      - { series: dbqueue_up, values: 1x10 0 1x25 }
      - { series: dbqueue_domain_up, values: 1x10 0 1x25 }
      - { series: 'dbqueue_health_entity_problems{severity="warning", entity="jobs"}', values: _x15 1 1 1 stale }
      - { series: 'dbqueue_queue_failed_total{queue="busy"}', values: 0+10x10 0+10x25 }
      - { series: 'dbqueue_queue_dequeued_total{queue="busy"}', values: 0+100x10 0+100x25 }
      - { series: 'dbqueue_queue_failed_total{queue="rare"}', values: 0x10 1x25 }
      - { series: 'dbqueue_queue_dequeued_total{queue="rare"}', values: 7x36 }
      - { series: 'dbqueue_workers_connected{worker_group="pool"}', values: 2x10 0x4 2x20 }
      - { series: 'dbqueue_domain_data_source_up{data_source="boston"}', values: 1x20 0 1x15 }
      - { series: 'dbqueue_domain_health_problems{data_source="boston", severity="error"}', values: 0x20 1 0x15 }
      - { series: 'dbqueue_domain_health_problems{data_source="boston", severity="warning"}', values: 0x36 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 35m, exp_samples: [] }

  - name: the console is down
    interval: 1m
    input_series:
      - { series: 'up{job="dbqueue"}', values: 0x20 }
    promql_expr_test:
      - expr: &firing sum by (alertname, severity, entity, queue, worker_group, data_source) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: &console_down
          - { labels: '{alertname="DbqueueConsoleDown", severity="critical"}', value: 1 }

  - name: the console is not scraped at all
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: *console_down }

  - name: a catalog that is down is one alert
    interval: 1m
    input_series:
      - { series: 'up{job="dbqueue"}', values: 1x20 }
      - { series: dbqueue_up, values: 0x20 }
      - { series: dbqueue_domain_up, values: 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="DbqueueDatabaseDown", severity="critical"}', value: 1 }

  - name: troubles of one database
    interval: 1m
    input_series:
      - { series: 'up{job="dbqueue"}', values: 1x20 }
      - { series: dbqueue_up, values: 1x20 }
      - { series: dbqueue_domain_up, values: 0x20 }
      - { series: 'dbqueue_health_entity_problems{severity="error", entity="transfer ship"}', values: 1x20 }
      - { series: 'dbqueue_health_entity_problems{severity="warning", entity="jobs"}', values: 2x20 }
      - { series: 'dbqueue_queue_failed_total{queue="mail"}', values: 0+1x20 }
      - { series: 'dbqueue_queue_dequeued_total{queue="mail"}', values: 50x20 }
      - { series: 'dbqueue_workers_connected{worker_group="pool"}', values: 0x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="DbqueueDomainUnchecked", severity="critical"}', value: 1 }
          - { labels: '{alertname="DbqueueError", severity="critical", entity="transfer ship"}', value: 1 }
          - { labels: '{alertname="DbqueueWarning", severity="warning", entity="jobs"}', value: 1 }
          - { labels: '{alertname="DbqueueLastingWarning", severity="critical", entity="jobs"}', value: 1 }
          - { labels: '{alertname="DbqueueEveryAttemptFails", severity="critical", queue="mail"}', value: 1 }
          - { labels: '{alertname="DbqueueNoWorkers", severity="warning", worker_group="pool"}', value: 1 }
    alert_rule_test:
      - alertname: DbqueueError
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, entity: transfer ship }
            exp_annotations:
              summary: transfer ship has an error. SELECT * FROM dbqueue.health gives the cause and the remedy.

  - name: a site that is down is one alert, and hides no other site
    interval: 1m
    input_series:
      - { series: 'up{job="dbqueue"}', values: 1x20 }
      - { series: 'dbqueue_domain_data_source_up{data_source="boston"}', values: 0x20 }
      - { series: 'dbqueue_domain_health_problems{data_source="boston", severity="error"}', values: 1x20 }
      - { series: 'dbqueue_domain_data_source_up{data_source="paris"}', values: 1x20 }
      - { series: 'dbqueue_domain_health_problems{data_source="paris", severity="error"}', values: 1x20 }
      - { series: 'dbqueue_domain_health_problems{data_source="paris", severity="warning"}', values: 3x20 }
      - { series: 'dbqueue_domain_health_entity_problems{data_source="paris", severity="warning", entity="transfer up"}', values: 1x20 }
      - { series: 'dbqueue_domain_health_entity_problems{data_source="paris", severity="warning", entity="brief"}', values: _x10 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="DbqueueSiteDown", severity="critical", data_source="boston"}', value: 1 }
          - { labels: '{alertname="DbqueueSiteError", severity="critical", data_source="paris"}', value: 1 }
          - { labels: '{alertname="DbqueueSiteWarning", severity="warning", data_source="paris"}', value: 1 }
          - { labels: '{alertname="DbqueueSiteLastingWarning", severity="critical", data_source="paris", entity="transfer up"}', value: 1 }
