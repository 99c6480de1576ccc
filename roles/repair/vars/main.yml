---
repair_settings:
  cluster: "{{ _site_cluster }}"
  run: "{{ site_run.path }}"
  max_nodes: "{{ lookup('accelfleet.core.internal.answer', 'repair_max_nodes') | string }}"
  drain_timeout: "{{ repair_drain_timeout }}"
  ready_timeout: "{{ repair_ready_timeout }}"
  memory_days: "{{ repair_memory_days }}"
  report_dir: "{{ repair_report_dir | expanduser | realpath }}"
# This host's part in the plan.
repair_plan: "{{ _site_host_notes.repair_plan }}"
repair_has_failed: "{{ (_site_outcome.hosts | selectattr('name', '==', inventory_hostname) | first).failure is not none }}"
