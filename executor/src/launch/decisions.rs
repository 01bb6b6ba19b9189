//! Resolves the names in a resume's retries, skips, approvals and rejections to recorded work.

use std::collections::{HashMap, HashSet};

use zuno_schema::SessionId;
use zuno_schema::event::*;

use crate::recorder::Warning;
use crate::refusal::Refusal;
use crate::state::RunState;

/// What is to become of uncertain calls and commands.
#[derive(Default)]
pub(super) struct Decisions {
    pub retries: HashSet<SessionId>,
    pub skips: HashSet<SessionId>,
    pub commands: HashMap<Instance, Decision>,
    pub warnings: Vec<Warning>,
}

impl Decisions {
    pub(super) fn new(
        state: &RunState,
        retry: &[String],
        skip: &[String],
    ) -> Result<Self, Refusal> {
        let mut decisions = Self::default();
        for (decision, names) in [(Decision::Retry, retry), (Decision::Skip, skip)] {
            for name in names {
                decisions.add(state, decision, name)?;
            }
        }
        Ok(decisions)
    }

    /// A decision about a node, a seat or a session covers all inside and below it.
    fn add(&mut self, state: &RunState, decision: Decision, name: &str) -> Result<(), Refusal> {
        let mut known: Vec<(&str, &SessionId)> = Vec::new();
        for (id, session) in &state.sessions {
            match &session.started.cause {
                Cause::Seat { seat, .. } => known.push((seat, id)),
                Cause::Node { node, .. } => known.push((node, id)),
                _ => {}
            }
            known.push((id, id));
        }
        let covers = |path: &str| belongs_to(path, name);
        let roots = known.iter().filter(|(known_name, _)| covers(known_name));
        let sessions: HashSet<&SessionId> =
            roots.flat_map(|(_, root)| state.family(root)).map(|(id, _)| id).collect();
        let all_commands = state.steps().iter().filter(|(_, step)| step.command().is_some());
        let (commands, others): (Vec<_>, Vec<_>) = all_commands.partition(|(instance, _)| {
            let is_below =
                instance.caller.as_ref().is_some_and(|caller| sessions.contains(&caller.session));
            is_below || covers(&instance.node) || covers(&instance.to_string())
        });
        if sessions.is_empty() && commands.is_empty() {
            let of_commands = others.iter().map(|(instance, _)| instance.node.as_str());
            let names = known.iter().map(|(name, _)| *name).chain(of_commands);
            return Err(Refusal::unknown("node or session", name, names));
        }

        let open = commands.iter().filter(|(_, step)| step.open_command().is_some());
        let open = Vec::from_iter(open.map(|(instance, _)| ((*instance).clone(), decision)));
        if open.is_empty()
            && sessions.iter().all(|id| state.sessions[*id].uncertain_call().is_none())
        {
            let advice = Some(Advice::NothingToDecide { decision, name: name.to_owned() });
            self.warnings
                .push(Warning { message: format!("no call of `{name}` is uncertain"), advice });
        }
        self.commands.extend(open);
        let covered = if decision == Decision::Retry { &mut self.retries } else { &mut self.skips };
        covered.extend(sessions.into_iter().cloned());
        Ok(())
    }
}

/// The records of these rulings, each on the one approval that its name means. A ruling that is on
/// the record already is left out, so that a job that was cut off can be run again.
pub(super) fn rulings(
    state: &RunState,
    named: Vec<(String, Ruling)>,
) -> Result<Vec<Step<Ruling>>, Refusal> {
    let mut steps: Vec<Step<Ruling>> = Vec::new();
    for (name, ruling) in named {
        let waiting = || state.waiting_approvals().map(|(instance, _)| instance);
        let same_name = |instance: &&Instance| instance.is_named(&name);
        let recorded = state.steps().iter().filter(|(instance, _)| same_name(instance));
        let given =
            steps.iter().filter(|step| step.instance.is_named(&name)).map(|step| &step.detail);
        let earlier = recorded.filter_map(|(_, step)| step.ruling()).chain(given).last();
        let undecided =
            waiting().filter(|instance| steps.iter().all(|step| step.instance != **instance));
        match (&Vec::from_iter(undecided.filter(same_name))[..], earlier) {
            ([instance], _) => steps.push(Step::new((*instance).clone(), ruling)),
            ([], Some(earlier)) if earlier.approved == ruling.approved => {}
            ([], Some(earlier)) => {
                let verb = if earlier.approved { "approved" } else { "rejected" };
                let message = format!("`{name}` is {verb} already, and a decision is final");
                return Err(Refusal::CannotContinue(message));
            }
            ([], None) if waiting().next().is_none() => {
                return Err(Refusal::CannotContinue(format!(
                    "no approval waits, at `{name}` or elsewhere"
                )));
            }
            ([], None) => return Err(Refusal::unknown("waiting approval", &name, waiting())),
            (several, _) => {
                let names = Vec::from_iter(several.iter().map(ToString::to_string)).join("`, `");
                return Err(Refusal::CannotContinue(format!(
                    "`{name}` could mean any of `{names}`"
                )));
            }
        }
    }
    Ok(steps)
}

/// Refuses a prompt for session `id` while an approval or an uncertain command below one of its
/// open calls is undecided. The prompt would end that call, and the decision would be lost.
pub(super) fn check_nothing_is_undecided(
    state: &RunState,
    id: &SessionId,
    decided: &HashMap<Instance, Decision>,
) -> Result<(), Refusal> {
    for caller in state.open_calls_of(id) {
        let mut waiting = state.waiting_approvals().map(|(instance, _)| instance);
        if let Some(approval) = waiting.find(|instance| state.is_for(instance, &caller)) {
            return Err(Refusal::Undecided(approval.to_string()));
        }
        for (instance, step) in state.commands_for(&caller) {
            if let Some(open) = step.uncertain_command()
                && !decided.contains_key(instance)
            {
                return Err(Refusal::UncertainCall {
                    session: id.clone(),
                    call: open.command.clone(),
                });
            }
        }
    }
    Ok(())
}
