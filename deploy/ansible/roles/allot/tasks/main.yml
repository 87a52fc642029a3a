---
# `run_once` fires again for each `serial` batch, so the result is kept on the controller.
- name: Publish the pool once for the whole run
  ansible.builtin.include_tasks: publish.yml
  run_once: true # noqa: run-once[task]
  when: hostvars.localhost.allot_run.inputs | default('') != allot_inputs
  vars:
    allot_inputs: "{{ [allot_url, allot_pool, lookup('ansible.builtin.template', 'pool.json.j2')] | to_json | hash }}"

# Ansible books a change to some host. This picks one that the change is about, if there is one.
- name: Report the new version
  ansible.builtin.debug:
    msg: >-
      {{ allot_pool }} {{ 'would change' if allot_written.dry_run else 'is at version ' ~ allot_written.version }}:
      {{ allot_written.changes.producers_changed | length }} lists changed, {{ allot_written.changes.moves }} moves
  changed_when: true
  when:
    - allot_written.changed
    - inventory_hostname == (allot_affected | select('in', ansible_play_hosts_all) | list + ansible_play_hosts_all) | first
  vars:
    allot_written: "{{ hostvars.localhost.allot_run.written }}"
    allot_affected: "{{ allot_written.changes.producers_added + allot_written.changes.producers_changed }}"

- name: Write each producer's list
  when: inventory_hostname in groups[allot_producer_group]
  block:
    - name: Make the folder for the list
      ansible.builtin.file:
        path: "{{ allot_dest | dirname }}"
        state: directory
        mode: u+rwx

    - name: Write the list
      ansible.builtin.template:
        src: "{{ allot_template }}"
        dest: "{{ allot_dest }}"
        mode: "{{ allot_mode }}"
      vars:
        allot_list: "{{ hostvars.localhost.allot_run.assignments[inventory_hostname] }}"
      notify: allot list changed
