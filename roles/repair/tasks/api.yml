---
# Takes the step repair_step for this host, or for the cluster that it leads.
- name: "{{ repair_titles[repair_step] }}"
  accelfleet.core.internal.repair_step:
    kubeconfig: "{{ _site_kubeconfig }}"
    step: "{{ repair_step }}"
    settings: "{{ repair_settings }}"
    mended: "{{ {'value': repair_mended} | accelfleet.core.decide('items') }}"
    known: "{{ ansible_play_hosts_all if repair_step == 'begin' else [] }}"
    hosts: "{{ {'cluster': _site_outcome} | accelfleet.core.decide('repair_hosts') if repair_step == 'plan' else [] }}"
    notes: "{{ _site_host_notes }}"
    limit: "{{ _site_notes.repair_limit | default(0) }}"
    may_evict: "{{ ['emptydir'] * (repair_drain_emptydir | bool) + ['bare_pods'] * (repair_drain_bare_pods | bool) }}"
    has_failed: "{{ repair_step == 'release' and repair_has_failed | bool }}"
  register: repair_said
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    repair_titles:
      begin: Claim the cluster
      plan: Judge the GPU nodes
      hold: Take the node out of service
      drain: Evict its pods
      pause: Stop NVIDIA's pods
      confirm: See that the node may still be rebooted
      resume: Record the attempt, and start NVIDIA's pods again
      wait: Wait until the node offers its GPUs
      release: Put the node back in service, if it is sound
      plugin: Restart the device plugin
      end: Give up the claim
