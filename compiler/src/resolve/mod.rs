//! Decides what the merged config means.
//!
//! Where config is at fault, this stage records what it found and the rules report it. Only the two
//! `apply_trust` functions, which run before and after it, report findings themselves.

mod agent;
pub(crate) mod authority;
pub(crate) mod commands;
pub(crate) mod controls;
pub(crate) mod delegation;
pub(crate) mod dialect;
pub(crate) mod expressions;
mod optional_tools;
pub(crate) mod parameters;
pub(crate) mod policy;
pub(crate) mod reasoning;
mod roster;
pub(crate) mod routes;
mod services;
mod team;
mod trusted_rules;
pub(crate) mod workflows;

use zuno_diagnostics::Sources;

pub(crate) use self::agent::Agent;
use self::expressions::Expressions;
use self::policy::Policy;
use self::roster::Roster;
use self::routes::Router;
use self::services::Services;
pub(crate) use self::team::{Team, Unavailable};
use crate::load::Loaded;

pub(crate) fn resolve(loaded: Loaded, policy: Policy, sources: &Sources) -> Team {
    let Loaded { written, catalog, instructions, skills } = loaded;
    let router = Router { written: &written, catalog: &catalog };
    let Roster { agents, disabled, selected } = roster::resolve(&written, router, &policy);
    let mut team = Team {
        categories: router.categories(),
        small_model: router.small_model(),
        allowed_models: router.allowed_models(),
        workflows: workflows::resolve(&written),
        expressions: Expressions::new(&written, sources),
        command_rules: Default::default(),
        services: Services::new(&written.config),
        written,
        catalog,
        instructions,
        skills,
        policy,
        agents,
        disabled,
        selected,
    };
    delegation::resolve(&mut team);
    optional_tools::resolve(&mut team);
    team
}
