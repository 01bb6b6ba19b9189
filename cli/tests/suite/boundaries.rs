//! What each crate must not be able to reach.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::*;

fn metadata() -> Value {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version", "1", "--offline", "--filter-platform", "host-tuple"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The names of all packages that `root` links, on this platform.
fn reach(metadata: &Value, root: &str) -> BTreeSet<String> {
    let find = |list: &Value, key: &str, wanted: &Value| {
        list.as_array().unwrap().iter().find(|item| item[key] == *wanted).unwrap().clone()
    };
    let mut names = BTreeSet::new();
    let mut seen = BTreeSet::new();
    let mut next = vec![find(&metadata["packages"], "name", &root.into())["id"].clone()];
    while let Some(id) = next.pop() {
        if seen.insert(id.to_string()) {
            names.insert(find(&metadata["packages"], "id", &id)["name"].as_str().unwrap().into());
            let node = find(&metadata["resolve"]["nodes"], "id", &id);
            let is_linked = |dependency: &&Value| {
                dependency["dep_kinds"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|kind| kind["kind"].is_null())
            };
            next.extend(
                node["deps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(is_linked)
                    .map(|dependency| dependency["pkg"].clone()),
            );
        }
    }
    names
}

#[test]
fn the_executor_cannot_read_config_and_the_compiler_cannot_use_the_network() {
    let metadata = metadata();
    for (root, ours) in [
        ("zuno-schema", &["zuno-schema"][..]),
        ("zuno-diagnostics", &["zuno-diagnostics"]),
        ("zuno-compiler", &["zuno-compiler", "zuno-diagnostics", "zuno-schema"]),
        ("zuno-providers", &["zuno-providers", "zuno-schema"]),
        ("zuno-tools", &["zuno-schema", "zuno-tools"]),
        ("zuno-workflow", &["zuno-schema", "zuno-workflow"]),
        (
            "zuno-executor",
            &["zuno-executor", "zuno-providers", "zuno-schema", "zuno-tools", "zuno-workflow"],
        ),
    ] {
        let reached = reach(&metadata, root);
        assert_eq!(
            Vec::from_iter(reached.iter().filter(|name| name.starts_with("zuno"))),
            Vec::from_iter(ours),
            "{root}"
        );
        for network in ["reqwest", "hyper", "tokio"] {
            assert_eq!(
                reached.contains(network),
                ["zuno-executor", "zuno-providers", "zuno-tools"].contains(&root),
                "{root} and {network}"
            );
        }
    }
}

#[test]
fn zuno_links_nothing_of_temporal_and_a_plain_build_leaves_it_out() {
    let metadata = metadata();
    let is_of_temporal = |name: &String| name.contains("temporal") || name == "object_store";
    assert!(!reach(&metadata, "zuno").iter().any(is_of_temporal));
    assert!(!metadata["workspace_default_members"].to_string().contains("temporal"));
    let of_worker = reach(&metadata, "zuno-temporal");
    assert!(of_worker.contains("temporalio-sdk") && !of_worker.contains("zuno-compiler"));
}
