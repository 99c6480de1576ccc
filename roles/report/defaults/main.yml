---
report_dest: ~/accelfleet-report
report_clusters: null
report_formats: null
report_live: true
report_timeout: 10
report_idle_below: 5
