//! The Ansible role, playbooks and collection.

mod collection;
mod mistakes;
mod role;
