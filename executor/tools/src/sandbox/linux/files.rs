//! Landlock: <https://docs.kernel.org/userspace-api/landlock.html>

use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags};

use crate::sandbox::restrictions::Restrictions;

/// Linux 6.2, the first whose Landlock can forbid truncating a file.
const MIN_ABI: ABI = ABI::V3;
const DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

pub(super) fn restrict(
    Restrictions { writable, hidden, readable, .. }: &Restrictions,
) -> Result<(), Box<dyn Error>> {
    let mut handled = AccessFs::from_write(MIN_ABI);
    let mut visible = Vec::new();
    if !hidden.is_empty() {
        handled |= AccessFs::ReadFile;
        for root in readable.iter().map(Path::new).chain([Path::new("/")]) {
            add_all_but(hidden, root, &mut visible);
        }
    }
    let roots = writable.iter().map(Path::new).chain(DEVICES.map(Path::new));
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(handled)?
        // Where the kernel can, also keep signals and abstract sockets inside the sandbox.
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        // A device node in a writable folder would be a way to every disk.
        .add_rules(path_beneath_rules(
            roots,
            handled & !(AccessFs::MakeBlock | AccessFs::MakeChar),
        ))?;
    for path in visible {
        // A link is not followed, since it may lead to a hidden path.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if let Ok(opened) = rustix::fs::open(path, flags, Mode::empty()) {
            // Some kinds of file take no rule, and stay unreadable.
            let _ = (&mut ruleset).add_rule(PathBeneath::new(opened, AccessFs::ReadFile));
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// Landlock grants whole trees, and cannot take a part of one back. So a folder that holds a hidden
/// path is granted entry by entry.
fn add_all_but(hidden: &[OsString], path: &Path, visible: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|hidden| Path::new(hidden).starts_with(path)) {
        visible.push(path.to_owned());
    } else if !hidden.iter().any(|hidden| path == hidden) {
        for entry in path.read_dir().into_iter().flatten().flatten() {
            add_all_but(hidden, &entry.path(), visible);
        }
    }
}
