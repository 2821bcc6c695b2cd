groups:
  - name: oakgall
    rules:
      - alert: OakgallPodDown
        expr: up{job="oakgall"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} of {{ $labels.service }} does not answer."}
      - alert: OakgallStageFailing
        expr: |
          sum by (namespace, stage) (rate(oakgall_stage_calls_total{code=~"INTERNAL|DEADLINE_EXCEEDED"}[10m]))
            / sum by (namespace, stage) (rate(oakgall_stage_calls_total[10m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over 2% of the calls to {{ $labels.stage }} fail."}
      - alert: OakgallStageSaturated
        expr: avg by (namespace, stage) (avg_over_time(oakgall_stage_queued[10m])) > 6
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Calls queue up at {{ $labels.stage }}; it needs more replicas."}
      - alert: OakgallGatewayFailing
        expr: |
          sum by (namespace) (rate(oakgall_http_requests_total{status=~"5..", route!="/readyz"}[10m]))
            / sum by (namespace) (rate(oakgall_http_requests_total{route!~"/healthz|/readyz|/metrics"}[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of the REST requests get a server error."}
      - alert: OakgallJobsStalled
        expr: |
          max by (namespace) (oakgall_job_backlog_pages) > 0
            unless sum by (namespace) (rate(oakgall_job_pages_total[10m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Pages are waiting and no worker finishes any."}
      - alert: OakgallPagesFailing
        expr: |
          sum by (namespace) (rate(oakgall_job_pages_total{outcome="failed"}[30m]))
            / sum by (namespace) (rate(oakgall_job_pages_total[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of the pages of jobs fail."}
