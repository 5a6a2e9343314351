global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: buffet
    authorization:
      credentials_file: /secrets/BUFFET_MONITOR_TOKEN
    # Docker's DNS answers a service's name with every one of its containers.
    dns_sd_configs:
      - {names: [ingest, infer, sink, sink2], type: A, port: 9100, refresh_interval: 10s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], regex: "([a-z]+).*", target_label: service}
