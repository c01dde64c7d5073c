# Alerting rules for the agents' metrics. Add this file to `rule_files` in prometheus.yml.
# Their severities are anrad's own: low, medium and high.
groups:
  - name: anrad
    rules:
      # An agent writes its metrics every five seconds, and the file may outlive it.
      - alert: AnradAgentStale
        expr: time() - anrad_updated_seconds > 180
        for: 2m
        labels:
          severity: high
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} has stopped or hangs"

      # A host that is retired on purpose needs a silence of a day.
      - alert: AnradAgentGone
        expr: last_over_time(anrad_updated_seconds[1d]) unless anrad_updated_seconds
        for: 5m
        labels:
          severity: high
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} has no metrics any more"

      - alert: AnradNoAgents
        expr: absent(anrad_updated_seconds)
        for: 5m
        labels:
          severity: high
        annotations:
          summary: No agent's metrics reach Prometheus

      - alert: AnradCallsLost
        expr: increase(anrad_lost_frames_total[10m]) > 0 or increase(anrad_lost_effects_total[10m]) > 0
        labels:
          severity: medium
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} lost calls before judging them"

      # The metric brings its own severity.
      - alert: AnradIncidentOpen
        expr: anrad_open_incidents > 0 unless ignoring (severity) anrad_muted == 1
        annotations:
          summary: "Agent {{ $labels.agent }} on {{ $labels.instance }} has an open incident"
          description: Run `anrad-agent status` on that host.
