rule_files: [alerts.yaml]
scrape_configs:
  - job_name: faultline
    scrape_interval: 15s
    # Otherwise Prometheus renames the label `job`.
    honor_labels: true
    static_configs: [{targets: ["127.0.0.1:7471"]}]
    # With a token: basic_auth: {username: prometheus, password_file: /etc/prometheus/faultline-token}
