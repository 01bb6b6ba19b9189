//! Gathers what goes with the merged config: instructions, skills and the catalog.

use zuno_diagnostics::Diagnostic;
use zuno_schema::config::fields::*;
use zuno_schema::plan::PromptPart;

use crate::catalog::{Catalog, ModelsDev};
use crate::discover::{self, Disk};
use crate::narrow::{check_credentials, check_includes, deny_stored_keys};
use crate::raised::{OrReport, invalid_catalog, remote_source};
use crate::skills::{self, Skill, SkillSettings};
use crate::written::Written;

/// Everything that resolution needs. Nothing after this reads the disk.
pub(crate) struct Loaded {
    pub written: Written,
    pub catalog: Catalog,
    pub instructions: Vec<PromptPart>,
    pub skills: Vec<Skill>,
}

/// Returns `None` if the catalog could not be read.
pub(crate) fn load(
    written: Written,
    disk: &mut Disk<'_>,
    out: &mut Vec<Diagnostic>,
) -> Option<Loaded> {
    let instruction_paths = written.paths(written.root().instructions());
    let instructions = discover::instructions(disk, &instruction_paths, out);
    let skills = load_skills(&written, disk, out);
    check_includes(&written, disk, out);
    let catalog = load_catalog(&written, disk, out).or_report(out)?;
    Some(Loaded { written, catalog, instructions, skills })
}

fn load_skills(written: &Written, disk: &mut Disk<'_>, out: &mut Vec<Diagnostic>) -> Vec<Skill> {
    let config = written.root().skills();
    for (_, span) in config.urls().texts() {
        out.push(remote_source::report("skill", span));
    }
    let settings = SkillSettings::new(written);
    let paths = written.paths(config.paths());
    let found = discover::skills(disk, &paths, |folder| settings.is_enabled(folder), out);
    skills::read_all(&found, &settings, disk, out)
}

/// Also checks where credentials are sent, since the catalog supplies addresses and variables.
fn load_catalog(
    written: &Written,
    disk: &mut Disk<'_>,
    out: &mut Vec<Diagnostic>,
) -> Result<Catalog, Box<Diagnostic>> {
    let file = disk.catalog()?;
    let (name, text) = file.as_ref().map_or(("", "{}"), |(name, text)| (name, text));
    let invalid = |error| Box::new(invalid_catalog::report(name, &error));
    let published = ModelsDev::parse(text).map_err(invalid)?;
    let mut catalog =
        Catalog::new(written, &published, disk.options.whole_catalog).map_err(invalid)?;
    check_credentials(written, &catalog, &published, &disk.requests, out).map_err(invalid)?;
    catalog.denied_stored_keys =
        deny_stored_keys(written, &catalog, &published, disk, out).map_err(invalid)?;
    Ok(catalog)
}
