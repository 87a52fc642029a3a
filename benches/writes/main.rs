//! This benchmark measures what writes cost, and what they do not depend on.
//!
//! Run it with `cargo bench --bench writes [-- PART]`; `main` names the parts. It needs
//! 10,100 file descriptors.

mod company;
mod corners;
mod health;
mod idle;
mod rollouts;
mod sizes;
#[path = "../../tests/support/mod.rs"]
mod support;

const POOL: &str = "/v1/pools/fleet";

fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let parts: [(_, fn()); 7] = [
        ("sizes", sizes::measure),
        ("consumers", sizes::measure_changes_of_one_consumer),
        ("rollouts", rollouts::measure),
        ("company", company::measure_cost),
        ("idle", idle::measure),
        ("health", health::measure),
        ("corners", corners::measure),
    ];
    for (name, part) in parts {
        if only.as_deref().is_none_or(|only| only == name) {
            part();
        }
    }
}

fn print_row(what: &str, [usual, here]: [f64; 2]) {
    println!("| {what} | {usual:.2} | {here:.2} | {:.1}× |", here / usual);
}

/// Returns the path that enrols the nth newcomer. The newcomers' ids are scattered over the roster.
fn newcomer_path(n: usize, producers: usize) -> String {
    format!("producers/web-{}-guest-{n}", 1 + n * 104_729 % producers)
}
