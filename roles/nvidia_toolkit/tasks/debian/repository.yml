---
- name: Download the repository's key
  ansible.builtin.get_url:
    url: "{{ nvidia_toolkit_source.key_url }}"
    dest: "{{ site_run.path }}/{{ nvidia_toolkit_source.key_url | hash('sha1') }}.key"
    mode: "0644"
  register: nvidia_toolkit_key
  changed_when: false
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Copy the key
  ansible.builtin.copy:
    src: "{{ nvidia_toolkit_key.dest }}"
    dest: "/usr/share/keyrings/{{ nvidia_toolkit_source.key_file }}"
    mode: "0644"

- name: Add the repository
  ansible.builtin.copy:
    dest: "/etc/apt/sources.list.d/{{ nvidia_toolkit_source.name }}.list"
    content: |
      deb [signed-by=/usr/share/keyrings/{{ nvidia_toolkit_source.key_file }}] {{ nvidia_toolkit_source.url }} /
    mode: "0644"
