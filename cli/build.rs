//! Links the binary at a fixed address on Linux.
//!
//! A position-independent one relocates 50,000 pointers at each start, which takes longer than
//! checking a config.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
