---
- name: Back up the cluster
  block:
    - name: Take the backup
      ansible.builtin.import_tasks: snapshot.yml

    - name: Note it for the summary
      accelfleet.core.internal.note:
        cluster: {backup: "{{ backup_taken }}"}
  rescue:
    # The host fails only at the end: a server whose certificates have expired gives no snapshot until they are renewed.
    - name: Keep the failure for the summary
      accelfleet.core.internal.note:
        host: {no_backup: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"}
