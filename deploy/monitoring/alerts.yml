groups:
  - name: argsortd
    rules:
      - alert: ArgsortdDown
        expr: up{job="argsortd"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or wants a token."

      - alert: ArgsortdAbsent
        expr: absent(up{job="argsortd"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus knows of no daemon.

      # A daemon that never had a device has no device_info, and is not at fault.
      - alert: ArgsortdDeviceDown
        expr: argsortd_vulkan_up == 0 and on (job, instance) argsortd_device_info
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost its GPU and cannot rebuild it."

      # A rebuild is usually over between two scrapes, so vulkan_up does not show it.
      - alert: ArgsortdDeviceFaults
        expr: increase(argsortd_vulkan_faults_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The GPU of {{ $labels.instance }} was lost or hung. See the kernel's log."

      - alert: ArgsortdFallingBack
        expr: rate(argsortd_fallbacks_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The CPU of {{ $labels.instance }} keeps redoing sorts that the GPU failed."

      # Only jobs count: /readyz answers 503 too, and probes would dilute the share.
      - alert: ArgsortdRefusingJobs
        expr: |
          sum by (job, instance) (rate(argsortd_requests_total{route=~"/v1/.*", route!="/v1/info", status="503"}[5m]))
            / sum by (job, instance) (rate(argsortd_requests_total{route=~"/v1/.*", route!="/v1/info"}[5m]))
            > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} answers over 5% of jobs with 503. Its log says why."

      - alert: ArgsortdRefusingTokens
        expr: |
          sum by (job, instance) (rate(argsortd_requests_total{route=~"/v1/.*", route!="/v1/info", status="401"}[5m]))
            / sum by (job, instance) (rate(argsortd_requests_total{route=~"/v1/.*", route!="/v1/info"}[5m]))
            > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} answers over 5% of jobs with 401. A caller may have an old token."

      - alert: ArgsortdJobsWaiting
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(argsortd_stage_seconds_bucket{stage="queue"}[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of jobs on {{ $labels.instance }} wait a second to start. Add cores or daemons."

      - alert: ArgsortdSharedMemoryFull
        expr: argsortd_shared_bytes > 0.9 * argsortd_shared_limit_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Callers have shared with {{ $labels.instance }} over 90% of --max-shared."

      - alert: ArgsortdReloadFailing
        expr: argsortd_reload_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has a bad token or certificate file, and would not survive a restart."

      - alert: ArgsortdCertificateExpiring
        expr: argsortd_certificate_expiry_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} has under 14 days left."
