---
# meta/argument_specs.yml describes each of these.
restore_confirm:
restore_from: latest
restore_without: []
restore_again: false
restore_other_cluster: false
restore_timeout: 300
restore_verify: true
