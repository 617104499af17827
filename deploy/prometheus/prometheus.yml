global:
  scrape_interval: 1s
  evaluation_interval: 2s

rule_files: [rules.yml]

scrape_configs:
  - job_name: quidpro
    file_sd_configs:
      - files: [targets.yml]
