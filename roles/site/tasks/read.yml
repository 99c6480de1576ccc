---
# How every role on devices begins. It fails nobody: a host that cannot be read takes no step, and is named at the end.
# site_involved narrows the hosts that take part, and site_avoid names servers that should not lead.
# With site_needs_server, agents are of no use without one of their servers.
# With site_keep_unread, a host that cannot be read only gets the note `unread`, and may still lead its cluster.
# Ansible works out delegate_to and run_once even if the user's `when` skips the role, so from here on they have defaults.
- name: Connect
  ansible.builtin.import_tasks: main.yml

- name: Place the hosts in their clusters
  accelfleet.core.internal.site_begin:
    clusters: "{{ site_inventory.clusters }}"
    hosts: "{{ site_involved | default(ansible_play_batch) }}"
  register: site_begun
  run_once: true

# Ansible asks only the first host whether to run a run_once task, and no role can shed a condition that it was given.
- name: Refuse a condition that skips the first host, but not this one
  accelfleet.core.internal.report_findings:
    findings:
      - check: play
        problem: "a `when` on the role skips the play's first host, {{ ansible_play_batch | first }}, which works for all hosts"
        remedy: To leave hosts out, use --limit, or put the `when` on include_role.
        code: invalid_input
  when: site_begun is skipped
  run_once: "{{ site_begun is not skipped }}"

- name: Read the hosts
  accelfleet.core.internal.read_host:
    data_dir: "{{ k3s_config['data-dir'] | default(omit) }}"
    needs_server: "{{ site_needs_server | default(false) }}"
  when: site_involved is not defined or inventory_hostname in site_involved

- name: Read the servers that take no part
  ansible.builtin.import_tasks: visit.yml
  vars:
    site_visited: "{{ site_begun.outside }}"

- name: Choose each cluster's server
  accelfleet.core.internal.choose_servers:
    avoid: "{{ site_avoid | default([]) }}"
    keep_unread: "{{ site_keep_unread | default(false) }}"
  register: site_pass
  run_once: true
