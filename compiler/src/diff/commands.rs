//! Compares the commands of `run` nodes.

use zuno_schema::plan::{Command, Plan};

use super::differences::{Difference, Differences, show};
use super::routes::Plans;
use super::runtime;

/// The command, and how its sandbox differs from the plan's.
pub(super) fn describe(plan: &Plan, command: &Command) -> String {
    let mut own = Differences::default();
    runtime::sandbox(&mut own, &plan.sandbox, &command.sandbox_in(&plan.sandbox));
    let own = Vec::from_iter(own.into_vec().into_iter().map(|difference| difference.summary));
    let line = format!("`{}`", show(&command.line.to_string()));
    if own.is_empty() { line } else { format!("{line} (sandbox: {})", own.join("; ")) }
}

/// `Command` is `non_exhaustive`, so whatever still differs once the known fields are made equal is
/// reported as unclassified.
pub(super) fn compare(
    out: &mut Differences,
    plans: Plans<'_>,
    node: &str,
    old: &Command,
    new: &Command,
) {
    let label = |field: &str| format!("{node}.{field}");
    let (before, after) = (old.line.to_string(), new.line.to_string());
    if before != after
        && [&before, &after].iter().all(|line| line.len() < 100 && !line.contains('\n'))
    {
        out.sensitive(&label("run"), &before, &after);
    } else if before != after {
        let mut lines = Differences::default();
        lines.text(&label("run"), &before, &after);
        for changed in lines.into_vec() {
            out.push(changed.wider_if(true));
        }
    } else {
        out.sensitive(&label("run"), &old.line, &new.line);
    }
    out.sensitive(&label("stdin"), &old.stdin, &new.stdin);
    out.value(&label("lines"), &old.lines, &new.lines);
    out.value_wider_if(&label("idempotent"), &old.idempotent, &new.idempotent, new.idempotent);
    out.value_wider_if(&label("judged"), &old.judged, &new.judged, old.judged);
    if old.sandbox != new.sandbox {
        // Both are laid over the same sandbox, since a change of the plan's own is listed apart.
        let common = &plans.1.sandbox;
        let mut changes = Differences::default();
        runtime::sandbox(&mut changes, &old.sandbox_in(common), &new.sandbox_in(common));
        if changes.as_slice().is_empty() {
            out.value(&label("sandbox"), &old.sandbox, &new.sandbox);
        }
        for change in changes.into_vec() {
            let summary = format!("{} {}", label("sandbox"), change.summary);
            out.push(Difference { summary, ..change });
        }
    }

    let mut rest = old.clone();
    (rest.line, rest.stdin, rest.sandbox) =
        (new.line.clone(), new.stdin.clone(), new.sandbox.clone());
    (rest.lines, rest.idempotent, rest.judged) = (new.lines, new.idempotent, new.judged);
    if rest != *new {
        out.unclassified();
    }
}
