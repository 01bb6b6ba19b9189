use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "sandbox-conflict",
    severity: Severity::Error,
    summary: "Sandbox settings contradict the sandbox mode.",
    explanation: "\
        `read-only` has no writable roots, and `danger-full-access` enforces nothing: no network \
        ban, no roots, no protected paths. `--sandbox read-only` may narrow any config.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let sandbox = team.at("sandbox");
    let mode = sandbox.key("mode");
    let excluded: &[&str] = match mode.str() {
        Some("read-only") if mode.span().file != team.written.flags_file => &["writableRoots"],
        Some("danger-full-access") => &["network", "writableRoots", "protectedPaths"],
        _ => &[],
    };
    for key in excluded {
        let setting = sandbox.key(key);
        if setting.str() == Some("deny") || setting.items().next().is_some() {
            out.push(
                RULE.report(format!(
                    "sandbox mode `{}` cannot honour `{key}`",
                    mode.str().unwrap_or_default()
                ))
                .at(setting.key_span(), "not enforceable")
                .at(mode.span(), "in this mode")
                .help("remove it, or use mode `workspace-write`"),
            );
        }
    }
}
