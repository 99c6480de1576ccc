---
# Runs the tasks that site_work names on one host of each cluster, its leader. If they fail, all its hosts fail.
# --limit may leave the server out, so the leader may be an agent: delegate what must happen on the server.
- name: See who remains
  ansible.builtin.import_tasks: roll_call.yml

- name: Choose each cluster's leader
  ansible.builtin.set_fact:
    site_leader: "{{ site_server if site_server_in_play else site_remaining[site_cluster] | first }}"

- name: Work for the cluster
  when: inventory_hostname == site_leader
  block:
    - name: Do the work
      ansible.builtin.include_role:
        name: "accelfleet.core.{{ site_work.role }}"
        tasks_from: "{{ site_work.tasks }}"
        allow_duplicates: true
  rescue:
    - name: Keep the failure for the cluster's other hosts
      ansible.builtin.set_fact:
        site_cluster_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"

- name: Fail with the cluster
  accelfleet.core.internal.report_findings:
    findings:
      - check: ""
        problem: "{{ hostvars[site_leader].site_cluster_failure.msg }}"
        remedy: ""
        code: "{{ hostvars[site_leader].site_cluster_failure.code }}"
  when: hostvars[site_leader].site_cluster_failure | length > 0
