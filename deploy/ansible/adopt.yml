---
# Run this once, in place of site.yml, to move over from a formula of your own without a restart.
# Each producer's `current_consumers` is the list that it has today, by name or by address.
# It stops before it publishes if a list cannot be kept, unless `allot_adopt_anyway` is true.
- name: Create the pool from today's lists
  hosts: "{{ allot_producer_group | default('producers') }}"
  gather_facts: false
  roles:
    - role: allot
      vars:
        allot_reason: adopted from the inventory's own formula
        allot_adopt: >-
          {{ dict(groups[allot_producer_group]
                  | zip(groups[allot_producer_group] | map('extract', hostvars, 'current_consumers'))) }}
