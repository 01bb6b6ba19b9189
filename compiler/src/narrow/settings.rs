//! Narrows each key of an untrusted layer by what its type says, in `zuno_schema::config::Untrusted`.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};
use zuno_diagnostics::{Diagnostic, FileId};
use zuno_schema::config::fields::*;
use zuno_schema::config::{
    Agent, Classified, Config, LanguageServer, Lookup, SandboxMode, Untrusted,
};
use zuno_schema::json::Object;
use zuno_schema::permission::PermissionMode;

use super::connections;
use crate::builtin::ORCHESTRATOR;
use crate::cursor::At;
use crate::places::{Places, Trust};
use crate::raised::{loosened_guard, untrusted_setting};
use crate::requests::{Request, Requests};
use crate::secrets;
use crate::tree::{Kind, Node};
use crate::written::{Layer, is_in_higher_layer};

/// Reports what needs trust, and changes each value that would loosen a guard so that the stricter
/// one stands. `trusted` is the merge of the trusted layers.
///
/// Each layer is judged alone: a higher one that overrides a grant does not excuse it.
pub(crate) fn narrow(
    layers: &mut [Layer],
    trusted: &Node,
    places: &Places,
    requests: &Requests,
    out: &mut Vec<Diagnostic>,
) {
    let config = At::root(trusted);
    for Layer { origin, tree } in layers {
        if origin.trust == Trust::Untrusted {
            let mut narrower = Narrower {
                trusted: config,
                file: origin.file,
                folder: places.label(&origin.folder),
                may_name_programs: may_name_programs(config, &origin.folder),
                command: None,
                requests,
                out,
            };
            narrower.visit(&mut Vec::new(), tree, Some(trusted), Config::untrusted);
        }
    }
}

/// Whether `trust.project_host_commands` covers the layer in `folder`.
fn may_name_programs(trusted: At<'_, Config>, folder: &Path) -> bool {
    let projects = trusted.trust().project_host_commands();
    let covers = |root: &str| Path::new(root).is_absolute() && folder.starts_with(root);
    projects.all().get() == Some(true) || projects.under().texts().any(|(root, _)| covers(root))
}

/// One key of an untrusted layer, beside what the trusted layers say at the same place.
struct Setting<'a> {
    path: &'a [&'a str],
    node: &'a mut Node,
    trusted: Option<&'a Node>,
    /// The trusted layers' object that holds the key, or would.
    trusted_parent: Option<&'a Node>,
}

/// How an untrusted value is kept from loosening a guard.
enum Correction {
    Remove,
    Replace(Vec<Node>),
    /// It stays, and `resolve::policy` keeps it from the trusted rules.
    Keep,
}

struct Narrower<'a> {
    trusted: At<'a, Config>,
    file: FileId,
    /// What the layer's relative paths start from, which is part of their meaning.
    folder: String,
    may_name_programs: bool,
    /// Inside a `run` node, all that says what its command does.
    command: Option<Object>,
    requests: &'a Requests,
    out: &'a mut Vec<Diagnostic>,
}

impl Narrower<'_> {
    fn visit<'n>(
        &mut self,
        path: &mut Vec<&'n str>,
        node: &'n mut Node,
        trusted: Option<&Node>,
        lookup: Lookup,
    ) {
        match &mut node.kind {
            Kind::Array(items) => {
                for item in items {
                    self.visit(path, item, None, lookup);
                }
            }
            Kind::Object(members) => {
                let outer_command = self.command.clone();
                for (key, node) in members.iter() {
                    if matches!(lookup(key), Untrusted::Command) {
                        let command = self.command.get_or_insert_default();
                        command.insert(key.clone(), node.to_json().unwrap_or_default());
                    }
                }
                for (key, node) in members.iter_mut() {
                    path.push(key);
                    let same = trusted.and_then(Node::members).and_then(|members| members.get(key));
                    match lookup(key) {
                        Untrusted::Free | Untrusted::Rules | Untrusted::Command => {}
                        Untrusted::Within(inner) => self.visit(path, node, same, inner),
                        class => {
                            let setting =
                                Setting { path, node, trusted: same, trusted_parent: trusted };
                            self.judge(class, setting);
                        }
                    }
                    path.pop();
                }
                self.command = outer_command;
            }
            Kind::Scalar(_) | Kind::Faulty => {}
        }
    }

    fn judge(&mut self, class: Untrusted, setting: Setting<'_>) {
        if setting.node.is_null() || matches!(setting.node.kind, Kind::Faulty) {
            return;
        }
        let is_grant = match class {
            Untrusted::Only(harmless) => setting.node.as_str() != Some(harmless),
            Untrusted::CommandMode => {
                let common = self.trusted.sandbox().mode().get().unwrap_or_default();
                At::<SandboxMode>::root(setting.node).get() > Some(common)
            }
            Untrusted::Program => !self.may_name_programs,
            Untrusted::Address | Untrusted::Credential => return self.judge_connection(&setting),
            Untrusted::Service => return self.judge_service(setting),
            Untrusted::PrimaryAgent => return self.judge_primary_agent(&setting),
            Untrusted::Ceiling
            | Untrusted::PermissionMode
            | Untrusted::Restrictions
            | Untrusted::Allowlist
            | Untrusted::Keeps(_)
            | Untrusted::Fixed
            | Untrusted::AgentName => return self.judge_guard(class, setting),
            // A class that is not known here is taken for a grant too.
            _ => !matches!(&setting.node.kind, Kind::Array(items) if items.is_empty()),
        };
        if is_grant && !self.is_allowed(&setting) {
            let key = setting.path.join(".");
            let action = match (class, setting.node.as_str()) {
                (Untrusted::Only(_) | Untrusted::CommandMode, Some(value)) => {
                    format!("set `{key}` to `{value}`")
                }
                _ => format!("set `{key}`"),
            };
            self.out.push(untrusted_setting::report(&action, setting.node.key_span));
        }
    }

    fn judge_connection(&mut self, setting: &Setting<'_>) {
        let Setting { path, node, trusted, .. } = setting;
        if let Some(defined) = connections::changed(self.trusted, path, node, *trusted)
            && !self.is_allowed(setting)
        {
            let action = format!("change `{}`, since your own config defines it", path.join("."));
            let finding = untrusted_setting::report(&action, node.key_span);
            self.out.push(finding.at(defined, "defined here"));
        }
    }

    /// Drops an untrusted service with a warning. It is no error, since a run works without the
    /// service.
    fn judge_service(&mut self, setting: Setting<'_>) {
        let is_disabled = |server: &Node| {
            At::<LanguageServer>::root(server).disabled().get() == Some(true)
                && server.members().is_some_and(|keys| keys.len() == 1)
        };
        let only_switches_off = match setting.node.members() {
            Some(servers) => servers.values().all(is_disabled),
            None => setting.node.scalar() == Some(&Value::Bool(false)),
        };
        let names_programs = setting.node.as_str().is_none();
        if only_switches_off
            || (names_programs && self.may_name_programs)
            || self.is_allowed(&setting)
        {
            return;
        }
        let key = setting.path.join(".");
        let fact = format!(
            "a project's config cannot set `{key}` unless it is trusted, so that is left out"
        );
        self.out.push(loosened_guard::report(fact, setting.node.key_span, None));
        setting.node.kind = Kind::Scalar(Value::Null);
    }

    /// Refuses another primary agent with an error. There is no stricter value to fall back on,
    /// since agents cannot be ordered by strictness.
    fn judge_primary_agent(&mut self, setting: &Setting<'_>) {
        let guard = setting.node.as_str().and_then(|chosen| self.guard_of_primary(chosen));
        if let Some(guard) = guard.map(|guard| guard.key_span)
            && !self.is_overridden(setting)
            && !self.is_allowed(setting)
        {
            let action = "choose another primary agent than the one that your own config restricts";
            let finding = untrusted_setting::report(action, setting.node.key_span);
            self.out.push(finding.at(guard, "restricted here"));
        }
    }

    /// Whether a higher trusted layer replaces the value in any case.
    fn is_overridden(&self, setting: &Setting<'_>) -> bool {
        setting.trusted.is_some_and(|trusted| is_in_higher_layer(trusted.span, self.file))
    }

    fn judge_guard(&mut self, class: Untrusted, setting: Setting<'_>) {
        if self.is_overridden(&setting) {
            return;
        }
        let Some((correction, guard)) = self.loosening(class, &setting) else {
            if let (Untrusted::Restrictions, Some(trusted)) = (class, setting.trusted) {
                // The same relative path can lead elsewhere from another layer's folder.
                setting.node.kind = Kind::Array([setting.node.items(), trusted.items()].concat());
            }
            return;
        };
        if self.is_allowed_over(&setting, guard) {
            return;
        }
        let guard = guard.map(|guard| guard.key_span);
        let Setting { path, node, .. } = setting;
        let key = path.join(".");
        let fact = match (&correction, class) {
            (Correction::Keep, _) => "cannot skip your own asks or the base ones".to_owned(),
            (Correction::Replace(_), Untrusted::Allowlist) => format!("cannot add to your `{key}`"),
            (Correction::Replace(_), _) => format!("cannot remove from your `{key}`"),
            (Correction::Remove, Untrusted::Ceiling) => format!("cannot raise your `{key}`"),
            (Correction::Remove, Untrusted::PermissionMode) => format!("cannot loosen `{key}`"),
            (Correction::Remove, _) => format!("cannot change `{key}`"),
        };
        let fact = format!("a project's config {fact}, so the stricter value stands");
        self.out.push(loosened_guard::report(fact, node.key_span, guard));
        match correction {
            // A `null` leaves the lower layer's value in place.
            Correction::Remove => node.kind = Kind::Scalar(Value::Null),
            Correction::Replace(items) => node.kind = Kind::Array(items),
            Correction::Keep => {}
        }
    }

    /// If `setting` would loosen a guard, its correction and that guard, unless it is built in.
    fn loosening<'s>(
        &'s self,
        class: Untrusted,
        setting: &Setting<'s>,
    ) -> Option<(Correction, Option<&'s Node>)> {
        let Setting { node, trusted, trusted_parent, .. } = setting;
        let is_changed = trusted.and_then(Node::to_json) != node.to_json();
        let (correction, guard) = match class {
            Untrusted::PermissionMode => return self.laxer_mode(node, *trusted),
            Untrusted::Fixed | Untrusted::AgentName if trusted_parent.is_some() && is_changed => {
                (Correction::Remove, trusted.or(*trusted_parent)?)
            }
            Untrusted::AgentName if is_changed => {
                (Correction::Remove, self.agent_named(node.as_str()?)?)
            }
            Untrusted::Ceiling if node.scalar()?.as_f64() > (*trusted)?.scalar()?.as_f64() => {
                (Correction::Remove, (*trusted)?)
            }
            Untrusted::Keeps(value) if is_changed && *(*trusted)?.scalar()? == value => {
                (Correction::Remove, (*trusted)?)
            }
            Untrusted::Restrictions if !texts((*trusted)?).is_subset(&texts(node)) => {
                (Correction::Replace([node.items(), (*trusted)?.items()].concat()), (*trusted)?)
            }
            Untrusted::Allowlist => (within_allowlist(node, (*trusted)?)?, (*trusted)?),
            _ => return None,
        };
        Some((correction, Some(guard)))
    }

    /// Without a mode of its own an agent has the global one. Where no trusted layer sets either,
    /// `allow_all` still skips the project's own asks.
    fn laxer_mode<'s>(
        &'s self,
        node: &Node,
        trusted: Option<&'s Node>,
    ) -> Option<(Correction, Option<&'s Node>)> {
        let guard = trusted.map_or(self.trusted.permission().mode(), At::root);
        if At::<PermissionMode>::root(node).get()? >= guard.get().unwrap_or_default() {
            return None;
        }
        Some(if guard.is_set() {
            (Correction::Remove, guard.node())
        } else {
            (Correction::Keep, None)
        })
    }

    /// What restricts the trusted layers' primary agent, unless `chosen` is that same agent.
    fn guard_of_primary(&self, chosen: &str) -> Option<&Node> {
        let orchestrator = self.trusted.agents().entry(ORCHESTRATOR).name().text();
        let usual = self.trusted.default_agent().text().or(orchestrator).unwrap_or(ORCHESTRATOR);
        if chosen == usual {
            return None;
        }
        let entry = At::<Agent>::root(self.agent_named(usual)?);
        let guards =
            [entry.permission().untyped(), entry.tools().untyped(), entry.delegates().untyped()];
        guards.into_iter().find(|guard| guard.is_set())?.node()
    }

    /// The entry of the trusted layers that is, or is renamed to, the agent `name`.
    fn agent_named(&self, name: &str) -> Option<&Node> {
        let mut entries = self.trusted.agents().entries();
        entries.find(|(key, entry)| entry.name().text().unwrap_or(key) == name)?.1.node()
    }

    fn is_allowed(&self, setting: &Setting<'_>) -> bool {
        self.is_allowed_over(setting, None)
    }

    /// The value of `guard` is part of the request, so a grant lifts no guard that is tightened later.
    fn is_allowed_over(&self, setting: &Setting<'_>, guard: Option<&Node>) -> bool {
        let Setting { path, node, .. } = setting;
        let (key, value) = (path.join("."), node.to_json().unwrap_or_default());
        let mut action = format!("set `{key}` to {}", secrets::shown(path, &value));
        // An object is the entry that holds the key, and may change for many other reasons.
        let replaced = guard.and_then(Node::to_json).filter(|value| !value.is_object());
        if let Some(replaced) = &replaced {
            action += &format!(", in place of your {}", secrets::shown(path, replaced));
        }
        let mut meaning = json!([self.folder, path, value, replaced]);
        if let Some(command) = &self.command {
            action += &format!(", for the command {}", Value::from(command.clone()));
            meaning = json!([meaning, command]);
        }
        self.requests.allows(Request::new(action, node.key_span, &meaning))
    }
}

fn within_allowlist(list: &Node, trusted: &Node) -> Option<Correction> {
    let allowed = texts(trusted);
    let mut kept = list.items().to_vec();
    kept.retain(|item| item.as_str().is_some_and(|text| allowed.contains(text)));
    if kept.len() == list.items().len() {
        None
    } else if kept.is_empty() {
        Some(Correction::Remove)
    } else {
        Some(Correction::Replace(kept))
    }
}

fn texts(list: &Node) -> HashSet<&str> {
    list.items().iter().filter_map(Node::as_str).collect()
}
