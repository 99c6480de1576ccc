---
argument_specs:
  main:
    short_description: Write the report of the fleet
    options:
      report_dest:
        description: The folder for the files. A relative one starts where Ansible was started.
        type: str
        default: ~/accelfleet-report
      report_clusters:
        description: The registered clusters to show. By default, all.
        type: raw
      report_formats:
        description: Any of html, json and csv. By default, all.
        type: raw
      report_live:
        description: Whether to read the clusters. Else the report has only what is stored.
        type: bool
        default: true
      report_timeout:
        description: The seconds that one DCGM exporter has to answer.
        type: raw
        default: 10
      report_idle_below:
        description: An allocated GPU is idle below this utilization, in percent.
        type: raw
        default: 5
