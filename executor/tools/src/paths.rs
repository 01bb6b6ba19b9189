//! Finds where a path really leads, even if its end does not exist yet.

use std::io;
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: usize = 40;

/// Resolves `..` and links in an absolute path, as the system would when opening or creating it.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    walk(&mut real, path, &mut 0)?;
    Ok(real)
}

fn walk(real: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            name => {
                real.push(name);
                let Ok(target) = real.read_link() else { continue };
                *links += 1;
                if *links > MAX_LINKS {
                    return Err(io::Error::other("its links form a loop"));
                }
                real.pop();
                walk(real, &target, links)?;
            }
        }
    }
    Ok(())
}
