---
- name: Run the command for a changed list
  listen: allot list changed
  ansible.builtin.command: "{{ allot_on_change }}"
  changed_when: true
  when: allot_on_change | length > 0
