---
# meta/argument_specs.yml describes each of these.
upgrade_version:
upgrade_batch: 1
upgrade_drain: auto
upgrade_drain_timeout: 600
upgrade_drain_emptydir: false
upgrade_drain_bare_pods: false
upgrade_ready_timeout: 600
upgrade_snapshot: true
upgrade_verify: true
