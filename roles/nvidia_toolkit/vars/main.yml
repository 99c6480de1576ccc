---
nvidia_toolkit_facts: "{{ _site_facts }}"
# Bundles ask this too, also with no host.
nvidia_toolkit_sources:
  version: "{{ nvidia_toolkit_version | default('', true) | string }}"
  repo_url: "{{ nvidia_toolkit_repo_url }}"
  install_driver: "{{ nvidia_toolkit_install_driver | bool }}"
  driver_branch: "{{ nvidia_toolkit_driver_branch | default('', true) | string }}"
  driver_repo_url: "{{ nvidia_toolkit_driver_repo_url }}"
# A variable and not a fact, so that it follows the facts as each step changes them.
nvidia_toolkit_plan: >-
  {{ {'facts': nvidia_toolkit_facts, 'request': _site_plan.toolkit_request} | accelfleet.core.decide('toolkit_plan') }}
nvidia_toolkit_proxy: >-
  {{ {'proxy': k3s_proxy | default(none), 'no_proxy': k3s_no_proxy | default([])}
     | accelfleet.core.decide('proxy_variables') }}

nvidia_toolkit_bundled: "{{ k3s_bundle | default(none) is truthy and nvidia_toolkit_facts.os.family == 'debian' }}"
nvidia_toolkit_installer: "{{ nvidia_toolkit_facts.os.family }}/{{ 'bundled' if nvidia_toolkit_bundled else 'packages' }}.yml"
# Upgrades and bundles ask this too, and have no plan.
nvidia_toolkit_bundle_device: >-
  {{ {'facts': nvidia_toolkit_facts, 'gpus': _site_place.schedulable and nvidia_toolkit_enabled | bool,
      'ignored_cards': nvidia_toolkit_ignored_cards, 'fpga_plugin': nvidia_toolkit_fpga_plugin}
     | accelfleet.core.decide('bundle_device') }}
nvidia_toolkit_fpga_plugin: >-
  {{ fpga_operator_plugin | default('auto', true) if _site_place.schedulable and fpga_operator_enabled | bool else 'none' }}
