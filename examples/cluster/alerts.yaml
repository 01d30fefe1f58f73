groups:
  - name: faultline
    rules:
      - alert: TrainingJobHasStopped
        expr: max by (job, class, host) (faultline_faulty_rank{class=~"H.|C1", action!="wait"})
        labels: {severity: page}
        annotations: {summary: "{{ $labels.class }} on {{ $labels.host }}, in {{ $labels.job }}"}
      - alert: TrainingJobIsSlow
        expr: max by (job, class, host) (faultline_faulty_rank{class=~"S."})
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.class }} on {{ $labels.host }}, in {{ $labels.job }}"}
      # This also has those that name no rank, and those of a job that was over before it was scraped.
      - alert: TrainingIncident
        expr: increase(faultline_incidents_total[5m]) > 0
        labels: {severity: info}
        annotations: {summary: "The watch has seen a new {{ $labels.class }}"}
      - alert: TrainingJobIsSilent
        expr: faultline_job_silent == 1
        for: 45s
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.job }} is frozen, or cut off from the watch"}
      - alert: ProbesAreRefused
        expr: increase(faultline_refused_connections_total[5m]) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Some job is not being watched; the watch's log says why"}
      - alert: WatchIsDown
        expr: up{job="faultline"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No job is being watched"}
