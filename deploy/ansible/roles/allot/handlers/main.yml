---
# `allot_on_change` is no handler: Ansible forgets one that failed, and keeps one of each name.
- name: Let the play's own handlers listen
  listen: allot list changed
  ansible.builtin.debug:
    msg: The list has changed.
    verbosity: 1
