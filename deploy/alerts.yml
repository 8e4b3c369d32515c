# Every API replica reports the whole service. So each rule drops `instance` with `max` before it
# sums anything.
groups:
  - name: solq
    rules:
      - alert: SolqDown
        expr: absent(up{job="solq"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No solq API answers /metrics.
          description: Check the API, its database and the admin key that Prometheus sends.

      - alert: SolqNoWorker
        expr: |
          max by (model) (solq_workers{status=~"ready|unloading|unloaded"}) == 0
          and max by (model) (solq_queued_jobs) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Jobs for {{ $labels.model }} wait, and no worker is ready.
          description: Start `solq worker`. If one is running, /v1/workers shows its last error.

      - alert: SolqEngineFailing
        expr: max by (model) (max_over_time(solq_workers{status="failing"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An engine for {{ $labels.model }} keeps crashing.
          description: /v1/workers shows its last error. Run `solq doctor` on its machine.

      - alert: SolqHighErrorRate
        expr: |
          max by (model) (increase(solq_jobs_total{status="failed"}[10m]))
            / sum by (model) (
                max by (model, status) (increase(solq_jobs_total{status!="cancelled"}[10m]))
              ) > 0.05
          and max by (model) (increase(solq_jobs_total{status="failed"}[10m])) >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the jobs for {{ $labels.model }} fail.
          description: Run `solq jobs list --status failed` to see why.

      # Bulk jobs are meant to wait, so they are left out.
      - alert: SolqSlowFirstToken
        expr: |
          histogram_quantile(0.95, sum by (model, le) (max by (model, priority, le) (
            rate(solq_first_token_seconds_bucket{priority!="low"}[10m])
          ))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Interactive jobs for {{ $labels.model }} wait over 10 s for a first token (p95).
          description: Add a worker, or send bulk work with the priority `low`.

      - alert: SolqHighLatency
        expr: |
          histogram_quantile(0.95, sum by (model, le) (max by (model, priority, le) (
            rate(solq_job_latency_seconds_bucket{priority!="low"}[10m])
          ))) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Interactive jobs for {{ $labels.model }} take over 60 s (p95).
          description: Add a worker, or lower `max_tokens` or --max-batch.

      # One large batch is a single step up, after which the queue shrinks.
      - alert: SolqBacklogGrowing
        expr: |
          sum by (model) (max by (model, priority) (solq_queued_jobs)) > 100
          and sum by (model) (max by (model, priority) (deriv(solq_queued_jobs[10m]))) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The queue for {{ $labels.model }} has grown for 30 minutes.
          description: Jobs come faster than they end. Add a worker, or set rate limits.

      - alert: SolqQueueStalled
        expr: |
          max by (model) (solq_queued_jobs) > 0
          and max by (model) (solq_workers{status="ready"}) > 0
          and max by (model) (rate(solq_engine_computed_tokens_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Jobs for {{ $labels.model }} wait, while its workers compute nothing.
          description: Run `solq jobs list --status queued` to see what they wait for.

      # With the device `auto`, a worker that finds no GPU starts on the CPU.
      - alert: SolqFellBackToCpu
        expr: |
          max by (model) (solq_worker_info{requested_device="auto", device="cpu"})
          and max by (model) (max_over_time(solq_worker_info{device=~"cuda.*"}[24h]))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A worker for {{ $labels.model }} is on the CPU, though the model has had a GPU.
          description: Run `solq doctor` there. If the CPU is meant, start it with --device cpu.

      - alert: SolqSlowPath
        expr: |
          max by (model, worker, host) (solq_worker_info{attention="torch"})
          and on (worker) solq_worker_fallbacks > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The worker on {{ $labels.host }} runs on plain torch.
          description: Every fast path stepped aside. `fallbacks` in /v1/workers says why.
