---
nvidia_toolkit_facts: "{{ ansible_facts.accelfleet_node }}"
# A variable and not a fact, so that it follows the facts as each step changes them.
nvidia_toolkit_plan: >-
  {{ {'facts': nvidia_toolkit_facts,
      'request': {'enabled': nvidia_toolkit_enabled | bool and site_schedulable,
                  'version': nvidia_toolkit_version | string,
                  'repo_url': nvidia_toolkit_repo_url,
                  'install_driver': nvidia_toolkit_install_driver | bool,
                  'driver_branch': nvidia_toolkit_driver_branch | string,
                  'driver_repo_url': nvidia_toolkit_driver_repo_url,
                  'allow_reboot': preflight_allow_reboot | default(false) | bool}}
     | accelfleet.core.decide('toolkit_plan') }}
nvidia_toolkit_proxy: >-
  {{ {'proxy': k3s_proxy | default(none), 'no_proxy': k3s_no_proxy | default([])}
     | accelfleet.core.decide('proxy_variables') }}
