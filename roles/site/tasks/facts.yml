---
# A cloud reports a machine as running before its sshd is up. Whatever is still wrong after this, the next task says.
- name: Wait for a new cloud node to boot
  ansible.builtin.wait_for_connection:
    timeout: 300
    sleep: 3
  become: false
  failed_when: false
  when:
    - accelfleet_device.launched | default(none) is string
    - (now(utc=true) - accelfleet_device.launched[:19] | to_datetime('%Y-%m-%dT%H:%M:%S')).total_seconds() < 600

- name: Gather facts
  accelfleet.core.node_facts:
    data_dir: "{{ k3s_config['data-dir'] | default(omit) }}"
  register: site_gathered
  # An unreachable host would drop out of the play unexplained. A failed one can be rescued and named.
  ignore_unreachable: true

- name: Store the host keys of first contacts
  ansible.builtin.import_tasks: first_contacts.yml

- name: Fail a host that cannot be reached
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'said': site_gathered.msg, 'gateway': site_gateway[0] | default(none),
          'gateway_answers': (hostvars[site_gateway[0]].site_gathered | default({}) is not unreachable)
                             if site_gateway and site_gateway[0] in ansible_play_hosts_all else none}
         | accelfleet.core.decide('unreachable') }}
  vars:
    site_gateway: "{{ [accelfleet_device.gateway | default(none)] | select | list }}"
  when: site_gathered is unreachable

- name: Note that the facts are fresh
  ansible.builtin.set_fact:
    site_has_facts: true
    # Another installer named the node after its host, whatever the inventory calls it.
    site_node_name: >-
      {{ ansible_facts.accelfleet_node.k3s.config['node-name'] | default(site_node_name)
         if (ansible_facts.accelfleet_node.k3s.adopted or accelfleet_k3s_ansible | default(false))
         and not k3s_node_name | default(none) else site_node_name }}
