---
restore_plan: "{{ _site_notes.plan }}"
restore_part: "{{ restore_plan.parts[inventory_hostname] }}"
restore_sound_hosts: "{{ _site_outcome.hosts | rejectattr('failure') | map(attribute='name') | list }}"
restore_awaited: "{{ restore_sound_hosts | select('in', restore_plan.parts) | map('extract', restore_plan.parts, 'node_name') | list }}"
