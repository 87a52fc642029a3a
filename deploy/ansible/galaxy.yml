---
namespace: allot
name: fleet
version: 0.1.0
description: Publishes pools to allot, and gives each producer its list of consumers.
readme: README.md
authors: [The allot project]
tags: [infrastructure, monitoring]
build_ignore: [adopt.yml, ansible.cfg, inventory.ini, site.yml, .ansible, .ansible-lint]
