---
allot_url: http://127.0.0.1:7171
# A token with the role `write`. Keep it in a vault, or in the controller's environment.
allot_token: "{{ lookup('ansible.builtin.env', 'ALLOT_TOKEN') }}"
# A PEM file to trust instead of the system's certificates.
allot_ca_cert: ""

allot_pool: tsdb
# Each host of this group may set allot_address, allot_weight and allot_zone.
allot_consumer_group: consumers
allot_producer_group: producers
allot_fanout: 3
# Any other settings of the pool, such as {rebalance: never}.
allot_settings: {}
# Starting lists by producer; see adopt.yml.
allot_adopt: {}
allot_reason: published by Ansible
# `mass_removal` lets one run remove more than half of a group.
allot_allow: ""

allot_dest: /etc/allot/{{ allot_pool }}.env
allot_mode: "0644"
# Your own template gets allot_list.consumers and allot_list.addresses.
allot_template: list.env.j2
# Runs on each host whose file changed, as does any handler that listens to `allot list changed`.
allot_on_change: ""
