//! Chooses the targets of a round.

use std::collections::BTreeSet;

use zuno_diagnostics::text::quoted;

use crate::book::Book;
use crate::error::Error;
use crate::item::Verdict;
use crate::number::{Numbers, TargetNumber};
use crate::order::Order;
use crate::round::{Decisions, Request, Round, RoundNumber, Settings};

const MAX_CHOICES: usize = 10;

/// The round that does what `request` asks, of the targets that are not `busy`.
pub fn next_round(
    book: &Book,
    order: &Order,
    request: &Request,
    busy: impl Fn(TargetNumber) -> bool,
) -> Result<Round, Error> {
    let named = request.targets.iter().map(|name| order.find(name));
    let mut targets = named.collect::<Result<Numbers, _>>()?;
    if request.targets.is_empty() {
        targets = order.numbers().collect();
    }
    let is_open = |number: &TargetNumber| {
        book.row(*number).verdict != Some(Verdict::Completed) && !busy(*number)
    };
    targets = targets.iter().filter(is_open).collect();
    if !request.decisions.is_empty() {
        targets = decided(book, &targets, &request.decisions)?;
    }
    let (number, earlier) = match book.round() {
        Some(round) => (round.number, round.settings.clone()),
        None => (RoundNumber::default(), Settings::default()),
    };
    let has_failed = |number: &TargetNumber| {
        matches!(book.row(*number).verdict, Some(Verdict::Failed | Verdict::Rejected))
    };
    let in_turn = targets
        .iter()
        .filter(|number| !has_failed(number))
        .chain(targets.iter().filter(has_failed));
    let targets = Numbers::from_iter(in_turn.take(request.limit.unwrap_or(usize::MAX)));
    Ok(Round {
        number: number.next(),
        settings: request.settings.over(&earlier),
        decisions: request.decisions.clone(),
        failed: targets.iter().filter(has_failed).collect(),
        targets,
        server: None,
    })
}

/// The `targets` that wait for one of the `decisions`. Fails if a decision matches no target.
fn decided(book: &Book, targets: &Numbers, decisions: &Decisions) -> Result<Numbers, Error> {
    let (mut decided, mut used, mut open) = (Numbers::default(), BTreeSet::new(), BTreeSet::new());
    for number in targets.iter() {
        let Some(item) = book.item(number)? else { continue };
        let own = decisions.for_item(&item);
        if !own.is_empty() {
            decided.insert(number);
            used.extend(own.paths().cloned());
        }
        open.extend(item.approvals.into_iter().map(|asked| format!("--approve {}", asked.path)));
        open.extend(item.uncertain.into_iter().map(|call| format!("--retry {}", call.path)));
    }
    let Some(unused) = decisions.paths().find(|path| !used.contains(*path)) else {
        return Ok(decided);
    };
    let error = Error::new(format!("no target waits for that decision on `{unused}`"));
    if open.is_empty() {
        return Err(error.help("there is nothing to decide"));
    }
    Err(error.help(format!("these can be decided: {}", quoted(open.iter().take(MAX_CHOICES)))))
}
