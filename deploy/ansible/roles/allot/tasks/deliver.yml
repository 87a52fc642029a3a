---
- name: Make the folder for the list
  ansible.builtin.file:
    path: "{{ allot_dest | dirname }}"
    state: directory
    mode: u+rwx

# The marker comes before the file and goes after the command, so no failure between them loses it.
- name: See whether the list will change
  ansible.builtin.template: &allot_file
    src: "{{ allot_template }}"
    dest: "{{ allot_dest }}"
    mode: "{{ allot_mode }}"
  check_mode: true
  diff: false
  register: allot_preview
  when: allot_has_command | bool

- name: Note that the command is owed # noqa: no-handler
  ansible.builtin.file:
    path: "{{ allot_marker }}"
    state: touch
    mode: "0644"
  when: allot_preview is changed

- name: Write the list
  ansible.builtin.template: *allot_file
  notify: allot list changed

- name: Run the command while it is owed
  when: allot_has_command | bool
  block:
    - name: Run the command for a changed list
      ansible.builtin.command:
        cmd: "{{ allot_on_change }}"
        removes: "{{ allot_marker }}"
      register: allot_command

    - name: Note that the command has succeeded # noqa: no-handler
      ansible.builtin.file:
        path: "{{ allot_marker }}"
        state: absent
      when: allot_command is changed
