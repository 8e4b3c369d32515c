global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: solq
    authorization:
      credentials_file: /tmp/solq-api-key  # an admin key
    # One target for each replica of the `api` service.
    dns_sd_configs:
      - {names: [api], type: A, port: 8750}
