//! Shows how batches stand, and removes old ones.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use jiff::Timestamp;
use serde_json::json;
use zuno_batch::{Book, Definition, Error, Order, Shelf};
use zuno_executor::Store;
use zuno_executor::journal::JournalStore;
use zuno_schema::BatchId;
use zuno_tools::files::remove_tree;

use crate::args::{Format, ShowFormat};
use crate::batch::refresh;
use crate::exit::{CommandError, Exit};
use crate::terminal;
use crate::view::batch::{self, BatchView, Event};
use crate::view::html::write_report;

const REPORT_FILE: &str = "report.html";

/// Says how a round has ended, and writes the report.
pub(super) fn conclude(order: &Order, shelf: &Shelf, format: Format) -> Result<Exit, CommandError> {
    let (batch, folder) = (&order.batch, shelf.folder(&order.batch));
    let mut book = Book::open(&folder, order)?;
    book.release();
    if book.ending().is_none() {
        terminal::err(&format!("It goes on. To follow it: zuno resume {batch}\n"));
        return Ok(Exit::Success);
    }
    let mut view = BatchView::new(order, &book, false);
    if !order.dry_run {
        let path = folder.join(REPORT_FILE);
        let write = || -> io::Result<()> {
            let mut file = BufWriter::new(File::create(&path)?);
            write_report(&view, &mut file)?;
            file.flush()
        };
        match write() {
            Ok(()) => view.report = Some(path),
            Err(error) => terminal::warn(&Error::file("write", &path, error).message),
        }
    }
    match format {
        Format::Json => terminal::json_line(&Event::finished(&view)),
        Format::Text => terminal::out(&batch::table(&view)?),
    }
    terminal::err(&batch::account(&view)?);
    Ok(view.exit())
}

/// Removes a new batch that `error` has kept from beginning, since nothing could go on with it.
pub(super) fn discard_if_unused(order: &Order, shelf: &Shelf, error: CommandError) -> CommandError {
    let folder = shelf.folder(&order.batch);
    if Book::own(&folder, order).is_ok_and(|book| book.round().is_none()) {
        let _ = remove_tree(&folder);
    }
    error
}

/// A batch as it stands, with what its runs have done since it was last worked on.
struct Opened {
    order: Order,
    book: Book,
    is_live: bool,
    /// Whether it goes on at Temporal while nobody here follows it.
    is_stale: bool,
}

impl Opened {
    fn new(shelf: &Shelf, batch: &BatchId) -> Result<Self, CommandError> {
        let Definition { order, .. } = shelf.load(batch)?;
        let mut book = Book::open(&shelf.folder(batch), &order)?;
        if book.is_owned() && order.remote.is_none() {
            refresh(&mut book, &order, &super::store()?, |_| true)?;
        }
        let is_live = is_live(&order, &book);
        let is_stale = is_live && book.is_owned();
        // A pager must not keep the batch from being resumed.
        book.release();
        Ok(Self { order, book, is_live, is_stale })
    }

    fn view(&self) -> BatchView<'_> {
        let batch = &self.order.batch;
        if self.is_stale {
            terminal::warn(&format!(
                "{batch} is shown as it was when last followed; `zuno resume {batch}` follows it"
            ));
        }
        BatchView::new(&self.order, &self.book, self.is_live)
    }
}

fn is_live(order: &Order, book: &Book) -> bool {
    book.ending().is_none() && (!book.is_owned() || order.remote.is_some())
}

/// Notes how each run has ended, before any is removed.
pub(super) fn refresh_all() -> Result<(), CommandError> {
    let shelf = super::shelf()?;
    for batch in shelf.list() {
        // Opening a batch refreshes its book. One that cannot be read must not stop the pruning.
        let _ = Opened::new(&shelf, &batch);
    }
    Ok(())
}

pub(super) fn show(name: &str, format: ShowFormat) -> Result<(), CommandError> {
    let shelf = super::shelf()?;
    let opened = Opened::new(&shelf, &shelf.find(name)?)?;
    let view = opened.view();
    match format {
        ShowFormat::Json => terminal::json(&view),
        ShowFormat::Text => terminal::out(&(batch::table(&view)? + &batch::account(&view)?)),
        ShowFormat::Html => {
            let mut page = Vec::new();
            write_report(&view, &mut page).map_err(|error| CommandError::new(error.to_string()))?;
            terminal::out(&String::from_utf8_lossy(&page));
        }
    }
    Ok(())
}

pub(super) fn list(format: Format) -> Result<(), CommandError> {
    let (shelf, mut briefs) = (super::shelf()?, Vec::new());
    for batch in shelf.list().iter().rev() {
        match Opened::new(&shelf, batch) {
            Ok(opened) => briefs.push(opened.view().brief),
            Err(error) => terminal::warn(error.message()),
        }
    }
    match format {
        Format::Json => terminal::json(&json!({ "batches": briefs })),
        Format::Text if briefs.is_empty() => terminal::err("There are no batches yet.\n"),
        Format::Text => terminal::out(&batch::list(&briefs)),
    }
    Ok(())
}

/// Removes the batches from before `cutoff` that have no run left.
pub(super) fn prune(store: &Store, cutoff: Timestamp) -> Result<(), CommandError> {
    let shelf = super::shelf()?;
    for batch in shelf.list() {
        let (Ok(Definition { order, .. }), folder) = (shelf.load(&batch), shelf.folder(&batch))
        else {
            continue;
        };
        let runs = || order.numbers().map(|number| order.run_id(number));
        let Ok(book) = Book::own(&folder, &order) else { continue };
        if order.created > cutoff
            || is_live(&order, &book)
            || runs().any(|run| store.location(&run, "").exists())
        {
            continue;
        }
        for run in runs() {
            shelf.remove_clone(&run)?;
        }
        remove_tree(&folder).map_err(|error| Error::file("remove", &folder, error))?;
    }
    Ok(())
}
