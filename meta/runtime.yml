---
requires_ansible: ">=2.18.0"
action_groups:
  fleet:
    - audit_info
    - cloud_node
    - device_node
    - device_node_info
    - fleet_apply
    - fleet_export
    - fleet_secret
    - fleet_secret_files
    - fleet_secret_info
    - fleet_store
    - provider_catalog
    - provider_catalog_info
    - provider_profile
    - provider_profile_info
