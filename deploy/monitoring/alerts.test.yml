# promtool test rules alerts.test.yml
# Series have a sample a minute. In each test the daemon `bad` fires, and its neighbours do not.
rule_files: [alerts.yml]

tests:
  - name: a daemon that stays down, but not one that restarts
    interval: 1m
    input_series:
      - { series: 'up{job="argsortd", instance="bad"}', values: 1 0x5 }
      - { series: 'up{job="argsortd", instance="restarts"}', values: 1 1 1 0 1 1 }
      - { series: 'up{job="other", instance="stranger"}', values: 0x6 }
    alert_rule_test:
      - { alertname: ArgsortdDown, eval_time: 2m, exp_alerts: [] }
      - alertname: ArgsortdDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: argsortd, instance: bad }
            exp_annotations: { summary: "bad cannot be scraped: it is down, or wants a token." }

  - name: the last daemon goes
    interval: 1m
    input_series:
      - { series: 'up{job="argsortd", instance="bad"}', values: 1x9 stale }
      - { series: 'up{job="other", instance="stranger"}', values: 1x20 }
    alert_rule_test:
      - { alertname: ArgsortdAbsent, eval_time: 14m, exp_alerts: [] }
      - alertname: ArgsortdAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, job: argsortd }
            exp_annotations: { summary: Prometheus knows of no daemon. }

  - name: a device that stays lost, but not one that is rebuilt or was never there
    interval: 1m
    input_series:
      - { series: 'argsortd_vulkan_up{instance="bad"}', values: 1 0x5 }
      - { series: 'argsortd_device_info{instance="bad", name="GPU"}', values: 1x6 }
      - { series: 'argsortd_vulkan_up{instance="rebuilt"}', values: 1 1 1 0 1 1 }
      - { series: 'argsortd_device_info{instance="rebuilt", name="GPU"}', values: 1x6 }
      - { series: 'argsortd_vulkan_up{instance="no-device"}', values: 0x6 }
    alert_rule_test:
      - { alertname: ArgsortdDeviceDown, eval_time: 2m, exp_alerts: [] }
      - alertname: ArgsortdDeviceDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad }
            exp_annotations: { summary: bad has lost its GPU and cannot rebuild it. }

  - name: a fault, until it is old
    interval: 1m
    input_series:
      - { series: 'argsortd_vulkan_faults_total{instance="bad"}', values: 0x4 1x20 }
      - { series: 'argsortd_vulkan_faults_total{instance="restarts"}', values: 3x4 0x20 }
    alert_rule_test:
      - { alertname: ArgsortdDeviceFaults, eval_time: 4m, exp_alerts: [] }
      - alertname: ArgsortdDeviceFaults
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: The GPU of bad was lost or hung. See the kernel's log. }
      - { alertname: ArgsortdDeviceFaults, eval_time: 21m, exp_alerts: [] }

  - name: steady fallbacks, but not a burst
    interval: 1m
    input_series:
      - { series: 'argsortd_fallbacks_total{instance="bad"}', values: 0+1x20 }
      - { series: 'argsortd_fallbacks_total{instance="burst"}', values: 0 500x20 }
    alert_rule_test:
      - { alertname: ArgsortdFallingBack, eval_time: 15m, exp_alerts: [] }
      - alertname: ArgsortdFallingBack
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: The CPU of bad keeps redoing sorts that the GPU failed. }

  - name: 6% of jobs refused, but not 4%, probes, or an idle daemon
    interval: 1m
    input_series:
      - { series: 'argsortd_requests_total{instance="bad", route="/v1/sort", status="503"}', values: 0+6x12 }
      - { series: 'argsortd_requests_total{instance="bad", route="/v1/rank", status="200"}', values: 0+94x12 }
      - { series: 'argsortd_requests_total{instance="bad", route="/v1/info", status="200"}', values: 0+99x12 }
      - { series: 'argsortd_requests_total{instance="bad", route="/readyz", status="200"}', values: 0+99x12 }
      - { series: 'argsortd_requests_total{instance="busy", route="/v1/sort", status="503"}', values: 0+4x12 }
      - { series: 'argsortd_requests_total{instance="busy", route="/v1/sort", status="200"}', values: 0+96x12 }
      - { series: 'argsortd_requests_total{instance="busy", route="/readyz", status="503"}', values: 0+99x12 }
      - { series: 'argsortd_requests_total{instance="idle", route="/v1/sort", status="503"}', values: 7x12 }
    alert_rule_test:
      - { alertname: ArgsortdRefusingJobs, eval_time: 10m, exp_alerts: [] }
      - alertname: ArgsortdRefusingJobs
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: bad answers over 5% of jobs with 503. Its log says why. }
      - { alertname: ArgsortdRefusingTokens, eval_time: 12m, exp_alerts: [] }

  - name: 6% of jobs with a wrong token, but not 4%, or a status page left open
    interval: 1m
    input_series:
      - { series: 'argsortd_requests_total{instance="bad", route="/v1/sort", status="401"}', values: 0+6x12 }
      - { series: 'argsortd_requests_total{instance="bad", route="/v1/sort", status="200"}', values: 0+94x12 }
      - { series: 'argsortd_requests_total{instance="good", route="/v1/sort", status="401"}', values: 0+4x12 }
      - { series: 'argsortd_requests_total{instance="good", route="/v1/sort", status="200"}', values: 0+96x12 }
      - { series: 'argsortd_requests_total{instance="good", route="/v1/info", status="401"}', values: 0+99x12 }
    alert_rule_test:
      - { alertname: ArgsortdRefusingTokens, eval_time: 10m, exp_alerts: [] }
      - alertname: ArgsortdRefusingTokens
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations:
              summary: bad answers over 5% of jobs with 401. A caller may have an old token.

  - name: long waits, but not rare ones, or long sorts
    interval: 1m
    input_series:
      - { series: 'argsortd_stage_seconds_bucket{instance="bad", stage="queue", le="1"}', values: 0+980x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="bad", stage="queue", le="3"}', values: 0+1000x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="bad", stage="queue", le="+Inf"}', values: 0+1000x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="good", stage="queue", le="1"}', values: 0+995x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="good", stage="queue", le="3"}', values: 0+1000x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="good", stage="queue", le="+Inf"}', values: 0+1000x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="good", stage="sort", le="1"}', values: 0x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="good", stage="sort", le="3"}', values: 0+1000x12 }
      - { series: 'argsortd_stage_seconds_bucket{instance="good", stage="sort", le="+Inf"}', values: 0+1000x12 }
    alert_rule_test:
      - { alertname: ArgsortdJobsWaiting, eval_time: 10m, exp_alerts: [] }
      - alertname: ArgsortdJobsWaiting
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations:
              summary: Over 1% of jobs on bad wait a second to start. Add cores or daemons.

  - name: shared memory near its limit, but not with sharing off
    interval: 1m
    input_series:
      - { series: 'argsortd_shared_bytes{instance="bad"}', values: 91x16 }
      - { series: 'argsortd_shared_limit_bytes{instance="bad"}', values: 100x16 }
      - { series: 'argsortd_shared_bytes{instance="good"}', values: 89x16 }
      - { series: 'argsortd_shared_limit_bytes{instance="good"}', values: 100x16 }
      - { series: 'argsortd_shared_bytes{instance="unshared"}', values: 0x16 }
      - { series: 'argsortd_shared_limit_bytes{instance="unshared"}', values: 0x16 }
    alert_rule_test:
      - { alertname: ArgsortdSharedMemoryFull, eval_time: 14m, exp_alerts: [] }
      - alertname: ArgsortdSharedMemoryFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: Callers have shared with bad over 90% of --max-shared. }

  - name: files that stay bad, but not a certificate written just before its key
    interval: 1m
    input_series:
      - { series: 'argsortd_reload_failing{instance="bad"}', values: 0 1x6 0 }
      - { series: 'argsortd_reload_failing{instance="rotating"}', values: 0x5 1 0 0 }
    alert_rule_test:
      - { alertname: ArgsortdReloadFailing, eval_time: 5m, exp_alerts: [] }
      - alertname: ArgsortdReloadFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations:
              summary: bad has a bad token or certificate file, and would not survive a restart.
      - { alertname: ArgsortdReloadFailing, eval_time: 8m, exp_alerts: [] }

  # The tests' clock starts at 0, so 1209900 is 14 days and 5 minutes away.
  - name: a certificate near its end, until it is renewed
    interval: 1m
    input_series:
      - { series: 'argsortd_certificate_expiry_seconds{instance="bad"}', values: 1209900x7 7776000 }
      - { series: 'argsortd_certificate_expiry_seconds{instance="good"}', values: 7776000x8 }
    alert_rule_test:
      - { alertname: ArgsortdCertificateExpiring, eval_time: 4m, exp_alerts: [] }
      - alertname: ArgsortdCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations: { summary: The certificate of bad has under 14 days left. }
      - { alertname: ArgsortdCertificateExpiring, eval_time: 8m, exp_alerts: [] }
