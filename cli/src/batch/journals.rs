//! Brings a batch's book up to date with the journals of its runs.

use zuno_batch::{Book, Error, Item, Order, Progress, Row, Verdict};
use zuno_executor::Store;
use zuno_executor::journal::{JOURNAL_FILE, JournalStore};
use zuno_schema::RunId;

pub(super) fn has_journal(store: &Store, run: &RunId) -> bool {
    store.location(run, JOURNAL_FILE).exists()
}

/// Reads the journals of the unfinished targets that are `wanted`. Their batch may have been killed,
/// and any run can be resumed by itself.
pub(crate) fn refresh(
    book: &mut Book,
    order: &Order,
    store: &Store,
    wanted: impl Fn(&Row) -> bool,
) -> Result<(), Error> {
    for number in order.numbers() {
        let (row, run) = (book.row(number), order.run_id(number));
        if row.verdict == Some(Verdict::Completed) || !wanted(row) || !has_journal(store, &run) {
            continue;
        }
        // A journal that cannot be read fails its target, once that is resumed.
        let Ok(saved) = store.load(&run) else { continue };
        let item = Item::of_run(&saved.state);
        let is_known =
            row.progress != Progress::Begun && book.item(number)?.as_ref() == Some(&item);
        if !saved.live && !is_known {
            book.add(number, &item)?;
        }
    }
    Ok(())
}
