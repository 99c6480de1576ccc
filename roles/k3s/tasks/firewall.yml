---
- name: Set ufw's rules
  community.general.ufw:
    rule: allow
    from_ip: "{{ item.source }}"
    to_port: "{{ omit if item.port == 'any' else item.port }}"
    proto: "{{ item.protocol }}"
    comment: "{{ item.comment }}"
    delete: "{{ item.delete }}"
  loop: "{{ k3s_plan.ufw }}"

- name: Set firewalld's rules
  ansible.posix.firewalld:
    zone: "{{ item.zone }}"
    source: "{{ item.source | default(omit) }}"
    rich_rule: "{{ item.rule | default(omit) }}"
    state: "{{ item.state }}"
    permanent: true
    immediate: true
  loop: "{{ k3s_plan.firewalld }}"
