apiVersion: 1
providers:
  - name: quidpro
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
