//! This benchmark compares look-ups with nginx serving the same answers from files, and watchers with
//! Consul's blocking queries.
//!
//! Run it with `cargo bench --bench lookups [-- PART]`; `main` names the parts. The servers take turns
//! on core 0, and the clients run on core 1. It needs nginx, wrk, Consul, taskset and PostgreSQL.

mod check_ins;
mod contenders;
mod keep_alive;
mod once;
#[path = "../../tests/support/mod.rs"]
mod support;
mod watchers;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The servers take many short turns, so that noise affects them all alike.
const ROUNDS: usize = 31;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let [mode, port, body] = &arguments[..]
        && mode == "bare"
    {
        return contenders::serve_bare(port.parse().unwrap(), body.clone().leak());
    }
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    contenders::move_to_core_1();
    let only = arguments.iter().find(|argument| !argument.starts_with('-'));
    let parts: [(_, fn()); 4] = [
        ("keep-alive", keep_alive::measure),
        ("once", once::measure),
        ("watchers", watchers::measure),
        ("check-ins", check_ins::measure_cost),
    ];
    for (name, part) in parts {
        if only.is_none_or(|only| only == name) {
            part();
        }
    }
}
