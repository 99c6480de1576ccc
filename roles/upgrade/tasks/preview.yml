---
- name: Say which binary would be put in place
  ansible.builtin.debug:
    msg: "K3s would go from {{ upgrade_node.before }} to {{ _site_notes.version }}."
  changed_when: true
