"""The report's tables. Only the fields that are named here reach a file, so a new secret elsewhere cannot."""

from __future__ import annotations

_FIELDS = {
    "clusters": """
        status message platform version api_url home nodes gpu_nodes managed_nodes gpu_cards
        gpu_nodes_with_unknown_cards schedulable_devices fpgas live gpus allocated allocation_unknown idle
        gpu_nodes_left_out gpu_nodes_not_measurable workloads namespaces utilization_percent vram_used_mib
        vram_total_mib power_watts last_discovered token_expires renew_token allow_repartitioning grantable
        internet_declared internet_measured internet_checked_at internet_saw internet_disagreement
        internet_not_started_at internet_not_started
        registry registry_tested_at pull_secrets_up_to_date
    """,
    "nodes": """
        node status role managed lost gpu_node gpu_model gpu_cards schedulable_devices total_devices gpu_memory_mib
        fpgas fpga_boards fpgas_unadvertised
        accelerators vcpus memory_mib driver compute_capability sharing dra mig_state mig_strategy mig_config
        mig_slices partitioning drift plan_id plan_stale paused_operands unfinished kubelet_version os_image kernel
        container_runtime architecture internal_ip instance_type zone node_group
    """,
    "machines": """
        machine provider id instance_type zone spot hourly_cost currency launched status code reason as_of
    """,
    "cards": "node card gpu_model slots now planned placements_now placements_planned",
    "gpus": """
        node card instance product profile dcgm_profile use shared utilization_percent vram_used_mib vram_total_mib
        power_watts temperature_celsius pods uuid
    """,
    "timeline": "time gpus allocated utilization_percent vram_used_mib power_watts partial",
    "capacity": "resource kind unit pool envelopes quotas free short",
    "grants": "tenant project level resource unit amount used synced",
    "workloads": """
        namespace pod owner node status reason message requests gpus utilization_percent vram_used_mib
        includes_others idle live_reason created
    """,
    "namespaces": """
        namespace system tenant pods pods_quota cpu_requested_millis cpu_quota_millis cpu_live_millis
        memory_requested_bytes memory_quota_bytes memory_live_bytes storage_claimed_bytes storage_quota_bytes
        gpus_requested gpus_quota gpu_utilization_percent vram_used_mib quotas
    """,
    "pull_secrets": "namespace state project last_written live",
    "gaps": "part node reason message",
}
# `attention` has the kinds of finding that a row is a case of.
COLUMNS = {table: ("cluster", *fields.split(), "attention") for table, fields in _FIELDS.items()}
ATTENTION_COLUMNS = ("severity", "kind", "title", "count", "clusters", "examples", "remedy", "table")
