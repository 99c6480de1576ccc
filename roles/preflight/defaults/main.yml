---
# meta/argument_specs.yml describes each of these.
preflight_allow_reboot: false
preflight_min_disk_gib: 4
preflight_max_clock_skew: 120
