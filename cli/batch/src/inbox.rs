//! Hands a person's decisions to the process that is working on a batch, as files in its folder.
//!
//! The sender holds a lock on its request while it waits. One without a lock is dropped, since it
//! would otherwise approve targets that its sender has never seen.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use zuno_executor::write_atomically;

use crate::book::Book;
use crate::error::Error;
use crate::round::Request;

const FOLDER: &str = "inbox";
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How many targets go on, or why none does.
type Answer = Result<usize, Error>;

/// Gives `request` to the owner of the batch in `folder`, and waits for its answer. Returns `None` if
/// there is no owner, or if that ends without having taken it. This blocks.
pub fn hand_over(folder: &Path, request: &Request) -> Option<Answer> {
    if !Book::has_owner(folder) {
        return None;
    }
    let path = folder.join(FOLDER).join(format!("{:016x}.request", fastrand::u64(..)));
    let _lock = match post(&path, request) {
        Ok(lock) => lock,
        Err(error) => return Some(Err(Error::file("write", &path, error))),
    };
    loop {
        let has_owner = Book::has_owner(folder);
        if let Ok(answer) = fs::read(path.with_extension("answer")) {
            let _ = fs::remove_file(path.with_extension("answer"));
            return Some(
                serde_json::from_slice(&answer)
                    .unwrap_or_else(|error| Err(Error::file("read", &path, error))),
            );
        }
        if !has_owner {
            if fs::remove_file(&path).is_ok() {
                return None;
            }
            let error = Error::new(
                "the process that was working on the batch ended as it took the decision",
            );
            return Some(Err(error.help("`zuno runs show` shows what still waits")));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn post(path: &Path, request: &Request) -> io::Result<File> {
    fs::create_dir_all(path.with_file_name(""))?;
    let draft = path.with_extension("draft");
    let mut file = File::create_new(&draft)?;
    file.lock()?;
    file.write_all(&serde_json::to_vec(request)?)?;
    fs::rename(draft, path)?;
    Ok(file)
}

/// A request that the owner has taken.
#[non_exhaustive]
pub struct Taken {
    /// What is asked.
    pub request: Request,
    path: PathBuf,
}

impl Taken {
    /// Takes one of the requests that wait in the batch's `folder`.
    pub fn next(folder: &Path) -> Option<Self> {
        let paths = folder.join(FOLDER).read_dir().ok()?.flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|kind| kind == "request")).find_map(
            |path| {
                let file = File::open(&path).ok()?;
                fs::remove_file(&path).ok()?;
                if file.try_lock().is_ok() {
                    return None;
                }
                Some(Self { request: serde_json::from_reader(file).ok()?, path })
            },
        )
    }

    /// Tells the sender how many targets go on, or why none does.
    pub fn answer(self, answer: Answer) {
        // If this write fails, the sender waits until this process ends, and then reports an error.
        let _ = write_atomically(
            &self.path.with_extension("answer"),
            serde_json::json!(answer).to_string().as_bytes(),
        );
    }
}
