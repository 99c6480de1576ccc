---
# meta/argument_specs.yml describes each of these.
site_forget_host_keys:
site_undo_seconds: 120
