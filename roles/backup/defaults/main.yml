---
# meta/argument_specs.yml describes each of these.
backup_dir:
backup_label: ""
backup_keep: 0
backup_key_file:
backup_recipients: []
backup_snapshot: true
backup_certificate_days: 120
backup_renew_certificates: false
backup_timeout: 300
