---
# meta/argument_specs.yml describes each of these.
onboard_kubeconfig:
onboard_kubeconfig_merge: false
onboard_kubeconfig_merge_into: "{{ lookup('ansible.builtin.env', 'KUBECONFIG').split(':') | first | default('~/.kube/config', true) }}"
onboard_tunnel_port:
onboard_register: true
onboard_purposes: [projects, mig_read]
onboard_take_over: false
onboard_verify: true
