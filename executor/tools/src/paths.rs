//! Finds where a path really leads, even if its end does not exist yet.

use std::io;
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: usize = 40;

/// Resolves `..` and links in an absolute path, as the system would when opening or creating it.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    Ok(resolve_with_links(path)?.0)
}

/// Like [`resolve`], and also gives the place of each link that was followed.
pub(crate) fn resolve_with_links(path: &Path) -> io::Result<(PathBuf, Vec<PathBuf>)> {
    let (mut real, mut links) = (PathBuf::new(), Vec::new());
    walk(&mut real, path, &mut links)?;
    Ok((real, links))
}

/// Finds a program that runs outside the sandbox. A repository or a command must have no say in
/// which it is, so none in `unsafe_folders` counts.
pub(crate) fn find_program(
    name: &str,
    search_path: &str,
    unsafe_folders: &[PathBuf],
) -> Option<PathBuf> {
    let is_unsafe = |path: &PathBuf| unsafe_folders.iter().any(|folder| path.starts_with(folder));
    for folder in std::env::split_paths(search_path).filter(|folder| folder.is_absolute()) {
        if let Ok((program, links)) = resolve_with_links(&folder.join(name))
            && program.is_file()
            && !links.iter().chain([&program]).any(is_unsafe)
        {
            return Some(program);
        }
    }
    None
}

fn walk(real: &mut PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                real.pop();
            }
            name => {
                real.push(name);
                let Ok(target) = real.read_link() else { continue };
                links.push(real.clone());
                if links.len() > MAX_LINKS {
                    return Err(io::Error::other("its links form a loop"));
                }
                real.pop();
                walk(real, &target, links)?;
            }
        }
    }
    Ok(())
}
