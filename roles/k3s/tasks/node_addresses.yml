---
# Our rules must let in every node, also one that the inventory lacks or knows only by name.
- name: List the addresses of the cluster's Nodes
  ansible.builtin.command:
    argv:
      - /usr/local/bin/k3s
      - kubectl
      - --kubeconfig=/etc/rancher/k3s/k3s.yaml
      - --request-timeout=30s
      - get
      - nodes
      - >-
        --output=jsonpath={.items[*].status.addresses[*].address}
        {.items[*].metadata.annotations.flannel\.alpha\.coreos\.com/public-ip}
        {.items[*].metadata.annotations.flannel\.alpha\.coreos\.com/public-ipv6}
  delegate_to: "{{ _site_server }}"
  register: k3s_listed_addresses
  check_mode: false
  changed_when: false
  failed_when: false
  ignore_unreachable: true

- name: Note them
  accelfleet.core.internal.note:
    host:
      node_addresses: "{{ (k3s_listed_addresses.stdout | default('')).split() }}"
