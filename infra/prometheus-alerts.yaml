# Alerts for `reach serve`, scraped as the job agent-reach. See docs/monitoring.md.
groups:
  - name: agent-reach
    rules:
      - alert: ReachDown
        expr: up{job="agent-reach"} == 0 or reach_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, refuses Prometheus's key, or cannot read its store."
      - alert: ReachTasksFailing
        expr: >-
          sum by (instance) (rate(reach_tasks_finished_total{status="failed"}[5m]))
          / sum by (instance) (rate(reach_tasks_finished_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of tasks fail. See `reach tasks --status failed`."
      - alert: ReachAgentInTrouble
        expr: reach_agent_in_trouble == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} is offline, faulted or turns calls away. `reach agents` says why."
      - alert: ReachDeadLetters
        expr: reach_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages could not be handled or delivered. See the console's dead letters."
      - alert: ReachStalledTasks
        expr: reach_stalled_tasks > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tasks were accepted by an agent that is gone. `reach doctor` names them."
      - alert: ReachSweepLate
        expr: time() - reach_last_sweep_timestamp_seconds > 180
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "No sweep has finished on {{ $labels.instance }} for three minutes. `reach doctor` says why."
