# promtool test rules deploy/alerts.test.yml
# Each case lists all that fires, so it also shows that the other rules stay quiet.
rule_files: [alerts.yml]
tests:
  - name: one replica is enough, and none is an outage
    interval: 1m
    input_series:
      - {series: 'up{job="solq", instance="a"}', values: 0x20}
      - {series: 'up{job="solq", instance="b"}', values: 1x9 0x10}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, model) (ALERTS{alertstate="firing"})', eval_time: 9m}
      - expr: *firing
        eval_time: 13m
        exp_samples: [{labels: '{alertname="SolqDown"}', value: 1}]

  - name: no worker matters only while jobs wait
    interval: 1m
    input_series:
      - &up {series: 'up{job="solq"}', values: 1x120}
      - {series: 'solq_workers{model="m", status="ready", instance="a"}', values: 0x20}
      - {series: 'solq_workers{model="m", status="ready", instance="b"}', values: 0x20}
      - {series: 'solq_queued_jobs{model="m", priority="low"}', values: 0x9 5x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
    alert_rule_test:
      - alertname: SolqNoWorker
        eval_time: 16m
        exp_alerts:
          - exp_labels: {model: m, severity: critical}
            exp_annotations:
              summary: Jobs for m wait, and no worker is ready.
              description: Start `solq worker`. If one is running, /v1/workers shows its last error.

  - name: an engine that alternates between loading and failing
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_workers{model="m", status="failing"}', values: 1 0 1 0 1 0 1 0 1}
      - {series: 'solq_workers{model="once", status="failing"}', values: 1 0x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples: [{labels: '{alertname="SolqEngineFailing", model="m"}', value: 1}]

  - name: the error rate ignores cancelled jobs, rare failures and the number of replicas
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_jobs_total{model="m", status="succeeded"}', values: 0+90x20}
      - {series: 'solq_jobs_total{model="m", status="failed"}', values: 0+10x20}
      - {series: 'solq_jobs_total{model="m", status="cancelled"}', values: 0+900x20}
      - {series: 'solq_jobs_total{model="fine", status="succeeded"}', values: 0+99x20}
      - {series: 'solq_jobs_total{model="fine", status="failed"}', values: 0+1x20}
      - {series: 'solq_jobs_total{model="rare", status="failed", instance="a"}', values: 0x10 2x10}
      - {series: 'solq_jobs_total{model="rare", status="failed", instance="b"}', values: 0x10 2x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples: [{labels: '{alertname="SolqHighErrorRate", model="m"}', value: 1}]

  - name: latency counts for interactive jobs only
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_first_token_seconds_bucket{model="m", priority="normal", le="10.0"}', values: 0+8x20}
      - {series: 'solq_first_token_seconds_bucket{model="m", priority="normal", le="30.0"}', values: 0+10x20}
      - {series: 'solq_first_token_seconds_bucket{model="m", priority="normal", le="+Inf"}', values: 0+10x20}
      - {series: 'solq_job_latency_seconds_bucket{model="m", priority="high", le="60.0"}', values: 0+8x20}
      - {series: 'solq_job_latency_seconds_bucket{model="m", priority="high", le="300.0"}', values: 0+10x20}
      - {series: 'solq_job_latency_seconds_bucket{model="m", priority="high", le="+Inf"}', values: 0+10x20}
      - {series: 'solq_job_latency_seconds_bucket{model="fine", priority="high", le="60.0"}', values: 0+10x20}
      - {series: 'solq_job_latency_seconds_bucket{model="fine", priority="high", le="+Inf"}', values: 0+10x20}
      - {series: 'solq_job_latency_seconds_bucket{model="bulk", priority="low", le="7200.0"}', values: 0+10x20}
      - {series: 'solq_job_latency_seconds_bucket{model="bulk", priority="low", le="+Inf"}', values: 0+10x20}
      - {series: 'solq_first_token_seconds_bucket{model="bulk", priority="low", le="7200.0"}', values: 0+10x20}
      - {series: 'solq_first_token_seconds_bucket{model="bulk", priority="low", le="+Inf"}', values: 0+10x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SolqSlowFirstToken", model="m"}', value: 1}
          - {labels: '{alertname="SolqHighLatency", model="m"}', value: 1}

  - name: a large batch that drains is not a growing backlog, nor is a small queue seen twice
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_queued_jobs{model="m", priority="normal"}', values: 100+20x60}
      - {series: 'solq_queued_jobs{model="night", priority="low"}', values: 0x4 50000-100x55}
      - {series: 'solq_queued_jobs{model="small", priority="low", instance="a"}', values: 55+1x40}
      - {series: 'solq_queued_jobs{model="small", priority="low", instance="b"}', values: 55+1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples: [{labels: '{alertname="SolqBacklogGrowing", model="m"}', value: 1}]

  - name: a ready worker that stops computing
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_queued_jobs{model="m", priority="low"}', values: 5x30}
      - {series: 'solq_workers{model="m", status="ready"}', values: 1x30}
      - {series: 'solq_engine_computed_tokens_total{model="m"}', values: 0+100x15 1500x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m}
      - expr: *firing
        eval_time: 27m
        exp_samples: [{labels: '{alertname="SolqQueueStalled", model="m"}', value: 1}]

  - name: a GPU worker comes back on the CPU
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_worker_info{model="m", worker="1", requested_device="auto", device="cuda:0"}', values: 1x9 stale}
      - {series: 'solq_worker_info{model="m", worker="2", requested_device="auto", device="cpu"}', values: _x10 1x60}
      - {series: 'solq_worker_info{model="cpu", worker="3", requested_device="auto", device="cpu"}', values: 1x70}
      - {series: 'solq_worker_info{model="mixed", worker="4", requested_device="auto", device="cuda:0"}', values: 1x70}
      - {series: 'solq_worker_info{model="mixed", worker="5", requested_device="cpu", device="cpu"}', values: 1x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 60m
        exp_samples: [{labels: '{alertname="SolqFellBackToCpu", model="m"}', value: 1}]

  - name: plain torch is a fault only if nobody chose it
    interval: 1m
    input_series:
      - *up
      - {series: 'solq_worker_info{model="m", worker="1", attention="torch"}', values: 1x10}
      - {series: 'solq_worker_fallbacks{model="m", worker="1"}', values: 1x10}
      - {series: 'solq_worker_info{model="chosen", worker="2", attention="torch"}', values: 1x10}
      - {series: 'solq_worker_fallbacks{model="chosen", worker="2"}', values: 0x10}
      - {series: 'solq_worker_info{model="fast", worker="3", attention="torch-flash"}', values: 1x10}
      - {series: 'solq_worker_fallbacks{model="fast", worker="3"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="SolqSlowPath", model="m"}', value: 1}]
