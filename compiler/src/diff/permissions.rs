//! Words for a change of permission rules, and whether some call is now treated more leniently.

use zuno_schema::permission::Rule;

use super::describe::Finding;

pub(super) fn rules(old: &[Rule], new: &[Rule]) -> Vec<Finding> {
    let loosened = loosened(old, new);
    let only_in = |verb: &str, one: &[Rule], other: &[Rule], to_blame: &dyn Fn(&Rule) -> bool| {
        let only = Vec::from_iter(one.iter().filter(|rule| !other.contains(rule)));
        let names = Vec::from_iter(only.iter().map(|rule| format!("`{rule}` ({})", rule.origin)));
        let plural = if only.len() > 1 { "s" } else { "" };
        let finding = Finding::plain(format!("{verb} rule{plural} {}", names.join(", ")));
        (!only.is_empty()).then(|| finding.wider_if(only.into_iter().any(to_blame)))
    };
    let gains = only_in("gains", new, old, &|rule| loosened.iter().any(|(_, by)| *by == rule));
    let loses = only_in("loses", old, new, &|rule| loosened.iter().any(|(was, _)| *was == rule));
    let kept = |of: &[Rule], with: &[Rule]| {
        Vec::from_iter(of.iter().filter(|rule| with.contains(rule)).map(ToString::to_string))
    };
    let (before, after) = (kept(old, new), kept(new, old));
    let reorders = (before != after || (gains.is_none() && loses.is_none())).then(|| {
        let moved = after.iter().zip(&before).filter(|(new, old)| new != old);
        let moved = Vec::from_iter(moved.map(|(rule, _)| format!("`{rule}`"))).join(" then ");
        let is_wider = loosened.iter().any(|(was, by)| new.contains(was) && old.contains(by));
        Finding::plain(format!("reorders its permission rules, now {moved}")).wider_if(is_wider)
    });
    [gains, loses, reorders].into_iter().flatten().collect()
}

/// Each old rule with a more lenient new one that may now decide some of its calls.
fn loosened<'a>(old: &'a [Rule], new: &'a [Rule]) -> Vec<(&'a Rule, &'a Rule)> {
    let last_cover = |rule: &Rule, list: &[Rule]| list.iter().rposition(|it| it.covers(rule));
    // A rule that no later one of its own list covers, its position, and its last cover in `other`.
    let live = |own: &'a [Rule], other: &[Rule]| {
        let live = own.iter().enumerate().filter(|(at, rule)| last_cover(rule, own) == Some(*at));
        Vec::from_iter(live.map(|(at, rule)| (rule, Some(at), last_cover(rule, other))))
    };
    let (old, new) = (live(old, new), live(new, old));
    let pairs = old.iter().flat_map(|was| new.iter().map(move |now| (was, now)));
    pairs
        .filter(|((was, was_at, was_covered_at), (now, now_at, now_covered_at))| {
            now.action < was.action
                && was_covered_at <= now_at
                && now_covered_at <= was_at
                && now.may_overlap(was)
        })
        .map(|((was, ..), (now, ..))| (*was, *now))
        .collect()
}
