apiVersion: 1
providers:
  - name: solq
    type: file
    options:
      path: /etc/grafana/dashboards
