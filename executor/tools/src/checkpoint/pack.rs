//! Keeps a store from depending on the user's repository, which may be repacked or deleted.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;

use super::coverage;
use super::store::Store;
use super::trees::Step;
use crate::git::{Repository, object_id};

/// With more loose objects than this, only packs are linked. It is rare, since `git gc --auto`
/// packs them at 6,700.
const MAX_LINKED_LOOSE_OBJECTS: usize = 7000;
const PACK_PREFIX: &str = "objects/pack/changes";

impl Store {
    /// Hard-links the repository's objects into the store, so that they survive a command that
    /// deletes the repository. Across file systems that fails, and they are only read in place.
    pub(super) fn link_objects(&self, repository: &Repository) {
        let (from, to) = (repository.shared.join("objects"), &self.common.objects.own);
        // Git estimates the number of loose objects from this one folder of 256.
        let sample = from.join("17").read_dir().map_or(0, Iterator::count);
        let loose = if sample * 256 > MAX_LINKED_LOOSE_OBJECTS { 0..0 } else { 0..256 };
        for folder in ["pack".to_owned()].into_iter().chain(loose.map(|byte| format!("{byte:02x}")))
        {
            if link_all(&from.join(&folder), &to.join(&folder)).is_err() {
                return;
            }
        }
    }

    /// Copies all that `steps` change into one pack of the store's own. Returns the files that
    /// another store needs to have those steps, by their paths from the store's folder.
    pub fn pack(&self, steps: &[Step]) -> io::Result<Vec<String>> {
        let differences = self.raw_differences(steps)?;
        let sides = differences.iter().flatten().flat_map(|difference| &difference.sides);
        // Mode 000000 is an absent side, and 160000 the commit of a submodule.
        let objects = sides.filter(|(mode, _)| mode != "000000" && mode != "160000");
        let ids = objects.map(|(_, id)| id).chain(steps.iter().flatten());
        let lines = BTreeSet::from_iter(ids.map(|id| format!("{id}\n")));
        let call = self.call(&["pack-objects", "--quiet", "--window=0"]);
        let call = call.argument(self.folder.join(PACK_PREFIX));
        let name = object_id(&call.output_for(String::from_iter(lines).as_bytes())?)?;

        let mut files =
            Vec::from(["pack", "idx"].map(|kind| format!("{PACK_PREFIX}-{name}.{kind}")));
        if self.folder.join(coverage::FILE).exists() {
            files.push(coverage::FILE.to_owned());
        }
        Ok(files)
    }
}

/// Whether [`Store::pack`] could return `name`.
pub fn is_exported(name: &str) -> bool {
    let pack =
        name.strip_prefix(PACK_PREFIX).and_then(|rest| rest.strip_prefix('-')?.split_once('.'));
    name == coverage::FILE
        || pack.is_some_and(|(id, kind)| {
            object_id(id.as_bytes()).is_ok() && ["pack", "idx"].contains(&kind)
        })
}

fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(entries) = from.read_dir() else { return Ok(()) };
    fs::create_dir_all(to)?;
    for entry in entries {
        let name = entry?.file_name();
        let is_object =
            Path::new(&name).extension().is_none_or(|kind| kind == "pack" || kind == "idx");
        if is_object
            && name != "multi-pack-index"
            && let Err(error) = fs::hard_link(from.join(&name), to.join(&name))
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error);
        }
    }
    Ok(())
}
