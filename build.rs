fn main() {
    // `sqlx::migrate!` embeds these files, and cannot tell Cargo about a new one.
    println!("cargo::rerun-if-changed=migrations");
}
