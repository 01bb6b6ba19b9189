//! `zuno probe`.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use zuno_executor::admission::Limits;
use zuno_executor::{Environment, load_plan};
use zuno_providers::Http;
use zuno_providers::credentials::References;
use zuno_schema::event::Charge;
use zuno_schema::mask::Mask;
use zuno_schema::plan::{Plan, Sealed};

use crate::args::{CompileFlags, Format, ProbeArgs};
use crate::exit::{CommandError, Exit};
use crate::probe::{Prober, Target, Tried, Verdict, targets};
use crate::terminal;
use crate::view::probe::{Bound, Report};

/// How many routes are tried at once, within each provider's own limits.
const PARALLEL_ROUTES: usize = 8;

pub(crate) fn run(args: ProbeArgs) -> Result<Exit, CommandError> {
    let (plan, environment) = match &args.plan {
        Some(path) => (load_plan(path, None)?, Environment::of_process()),
        None => compile(args.compile, args.dry_run)?,
    };
    let targets = chosen(&plan, &args.only)?;
    let mut budget = plan.limits.budget.clone();
    budget.max_cost = budget.max_cost.into_iter().chain(args.max_cost).reduce(f64::min);
    let bound = Bound::new(&plan, &targets, budget.max_cost);
    terminal::err(&bound.announcement());

    let mut results = Vec::from_iter(targets.iter().map(|_| Vec::new()));
    let mut is_interrupted = false;
    if !args.dry_run {
        let workspace = super::workspace()?;
        let references = References::new(&environment, &workspace);
        let prober = Prober {
            plan: &plan,
            limits: Limits::new(&plan, budget, Charge::default()),
            mask: Arc::new(Mask::default().with(references.secrets(&plan))),
        };
        is_interrupted = super::block_on(async {
            tokio::select! {
                biased;
                Ok(()) = tokio::signal::ctrl_c() => true,
                () = probe_all(&prober, &targets, references, &mut results) => false,
            }
        })?;
    }
    let report = Report::new(&plan, &targets, &results, bound);
    match args.format {
        Format::Json => terminal::json(&report),
        Format::Text => terminal::out(&report.text()),
    }
    if is_interrupted {
        return Ok(Exit::Interrupted);
    }
    Ok(Exit::failure_if(results.iter().flatten().any(|tried| tried.verdict != Verdict::Passed)))
}

fn compile(flags: CompileFlags, is_dry_run: bool) -> Result<(Sealed, Environment), CommandError> {
    let compilation = super::compile(&super::options(flags)?);
    let frozen = compilation.freeze().ok_or_else(|| super::config_errors(&compilation))?;
    if !is_dry_run {
        super::trust::confirm_run(&compilation)?;
    }
    Ok((frozen.plan, Environment::of_process().with(frozen.secrets)))
}

fn chosen(plan: &Plan, only: &[String]) -> Result<Vec<Target>, CommandError> {
    let names = || {
        let providers = plan.providers.keys().map(|id| id.as_str());
        providers.chain(plan.models.keys().map(|id| id.as_str()))
    };
    if let Some(unknown) = only.iter().find(|name| names().all(|known| known != *name)) {
        return Err(CommandError::unknown("provider or model", unknown, names()));
    }
    let mut targets = targets(plan);
    if !only.is_empty() {
        targets.retain(|Target { route, .. }| {
            let provider = &plan.models[&route.model].provider;
            only.iter().any(|name| name == route.model.as_str() || name == provider.as_str())
        });
    }
    if targets.is_empty() {
        return Err(CommandError::new("there is no route to try").help("set `model` in the config"));
    }
    Ok(targets)
}

/// Each provider has a client of its own, so that one without its credential fails alone.
async fn probe_all(
    prober: &Prober<'_>,
    targets: &[Target],
    references: References<'_>,
    results: &mut [Vec<Tried>],
) {
    let plan = prober.plan;
    let provider_of = |target: &Target| &plan.models[&target.route.model].provider;
    let mut clients = BTreeMap::new();
    for provider in targets.iter().map(provider_of) {
        clients.entry(provider).or_insert_with(|| {
            let own = targets.iter().filter(|target| provider_of(target) == provider);
            let models = own.map(|target| &target.route.model);
            Http::connect(plan, models, references, prober.mask.clone())
        });
    }
    let probe =
        |(target, results)| prober.probe(target, clients[provider_of(target)].as_ref(), results);
    stream::iter(targets.iter().zip(results)).for_each_concurrent(PARALLEL_ROUTES, probe).await;
}
