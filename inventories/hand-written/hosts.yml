---
# Machines that you can reach directly need only these two groups.
# The addresses are reserved for documentation: put in your own.
k3s_servers:
  hosts:
    bench-server:
      ansible_host: 192.0.2.101
      ansible_user: ops
k3s_agents:
  hosts:
    bench-gpu-1:
      ansible_host: 192.0.2.102
      ansible_user: ops
    bench-gpu-2:
      ansible_host: 192.0.2.103
      ansible_user: ops
