//! A scratch Git folder, with no config but ours. See <https://git-scm.com/docs/gitrepository-layout>.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::git::{Call, Git, Repository, Settings, layout};

/// Objects are synced before the journal names them. An index is scratch, and needs no checksum.
const CONFIG: &str = "\
[core]
\tfsync = objects
\tfsyncMethod = batch
\tcompression = 1
\tprotectNTFS = false
\tuntrackedCache = false
\tquotePath = false
[index]
\tskipHash = true
[pack]
\twriteReverseIndex = false
[checkout]
\tworkers = 0
[user]
\tname = zuno
\temail = zuno@localhost
";
/// `info/attributes` wins over every other file of attributes.
const NO_CONVERSION: &str = "* -text -filter -ident -working-tree-encoding\n";

/// Where objects are written, and where more can be read.
#[derive(Clone)]
pub(super) struct Objects {
    pub own: PathBuf,
    pub borrowed: Vec<PathBuf>,
    pub is_sha256: bool,
}

impl Objects {
    /// The start of the config of a Git folder that has such objects.
    pub(super) fn format(&self) -> &'static str {
        if self.is_sha256 {
            "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
        } else {
            "[core]\n\trepositoryformatversion = 0\n"
        }
    }
}

pub(super) struct GitFolder {
    folder: TempDir,
    git: Git,
    pub objects: Objects,
}

impl GitFolder {
    /// It has the user's ignore rules, attributes and line endings, and no filter to run.
    pub(super) fn new(
        git: &Git,
        objects: Objects,
        repository: Option<&Repository>,
        settings: &Settings,
    ) -> io::Result<Self> {
        // It is made beside the objects, in the run's folder, where no command can reach it.
        let beside = objects.own.parent().unwrap_or(&objects.own);
        let made = Self {
            folder: tempfile::Builder::new().prefix("scratch-").tempdir_in(beside)?,
            git: git.clone(),
            objects,
        };
        let autocrlf = quoted(settings.get("core.autocrlf").unwrap_or("false").as_ref());
        let config = format!("{}{CONFIG}[core]\n\tautocrlf = ", made.objects.format());
        made.write("config", [config.as_bytes(), &autocrlf, b"\n"].concat())?;
        made.write("HEAD", "ref: refs/heads/none\n")?;
        fs::create_dir(made.path("refs"))?;
        fs::create_dir(made.path("info"))?;
        for (name, personal) in [
            ("info/exclude", &settings.excludes_file),
            ("info/attributes", &settings.attributes_file),
        ] {
            let own = repository.map(|repository| repository.shared.join(name));
            let texts = personal.iter().chain(&own).map(|file| layout::text_of(file));
            let texts = texts.map(|text| text.trim_start_matches('\u{feff}').to_owned() + "\n");
            made.write(name, String::from_iter(texts))?;
        }
        Ok(made)
    }

    /// From now on, Git takes and gives each file's bytes as they are.
    pub(super) fn stop_converting(&self) -> io::Result<()> {
        self.write("info/attributes", NO_CONVERSION)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> io::Result<()> {
        fs::write(self.path(name), content)
    }

    pub(super) fn call(&self, arguments: &[&str]) -> Call {
        let borrowed = Vec::from_iter(self.objects.borrowed.iter().map(|folder| quoted(folder)));
        let call = self.git.private(self.folder.path(), arguments);
        call.variable("GIT_OBJECT_DIRECTORY", &self.objects.own)
            .variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(borrowed.join(&b':')))
    }
}

/// A path in the quotes that Git reads in its config, its lists of folders and `fast-import`.
pub(super) fn quoted(path: &Path) -> Vec<u8> {
    let mut text = vec![b'"'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b'\n' => text.extend(b"\\n"),
            plain => text.push(plain),
        }
    }
    text.push(b'"');
    text
}
