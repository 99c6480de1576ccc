---
requires_ansible: ">=2.18.0"
action_groups:
  fleet:
    - audit_info
    - capacity_info
    - cloud_node
    - cluster
    - cluster_discovery
    - cluster_enrol
    - cluster_info
    - cluster_node_info
    - cluster_permissions_info
    - device_node
    - device_node_info
    - fleet_apply
    - fleet_export
    - fleet_secret
    - fleet_secret_files
    - fleet_secret_info
    - fleet_store
    - project_quota
    - project_sync
    - provider_catalog
    - provider_catalog_info
    - provider_profile
    - provider_profile_info
    - serving_pool
    - tenant_envelope
