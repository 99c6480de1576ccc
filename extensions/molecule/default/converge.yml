---
# The roles on their own, and with the toolkit after K3s, which must then be restarted to see it.
- name: Converge
  hosts: k3s_servers,k3s_agents
  gather_facts: false
  become: true
  roles:
    - accelfleet.core.preflight
    - accelfleet.core.k3s
    - accelfleet.core.nvidia_toolkit
    - accelfleet.core.gpu_operator
