//! Opens a small file to learn which others it can be merged with.

use std::{
    collections::HashSet,
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use hformat_core::{Codec, Error, FileReader, Result, merge::Mergeable};
use hformat_hadoop::lines::Blocks;
use hformat_table::{TableDef, managed, names::extension};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Context, Reading,
    commit::{Stamp, name_of},
    guarded,
    scan::{InputFile, OpenFile, Opener},
    storage::is_url,
};

/// Stripes and row groups below this size are not worth keeping as they are.
pub(super) const USEFUL_STRIPE: u64 = 4 << 20;

/// What a file must share with others to be merged with them.
#[derive(Clone, Debug)]
pub(super) struct Likeness {
    pub copy_key: Option<Arc<str>>,
    pub rewrite_key: Option<Arc<str>>,
    pub stripe_size: u64,
    /// Hashes of the first two lines of text whose header is not known.
    pub first_lines: Option<[u64; 2]>,
}

pub(super) struct Opened {
    pub reader: Arc<dyn FileReader>,
    pub mergeable: Arc<dyn Mergeable>,
}

impl Opened {
    /// The reader whose batches a rewriter takes.
    pub(super) fn rows_as_stored(&self) -> Arc<dyn FileReader> {
        self.mergeable.reader_for_rewriting().unwrap_or_else(|| self.reader.clone())
    }
}

pub(super) struct Examiner {
    opener: Opener,
    declares_text: bool,
    knows_header: bool,
    /// Whether merged files take over their inputs' owner and permissions, which only local files have.
    pub keeps_access: bool,
    /// A key can be long, and most files have the same.
    keys: Mutex<HashSet<Arc<str>>>,
}

/// Whether any process has the file open for writing. The system tells only its owner, and root.
#[cfg(target_os = "linux")]
fn is_being_written(file: &File) -> bool {
    const F_SETSIG: libc::c_int = 10;
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    // SAFETY: the descriptor is open, and the calls touch no memory. A writer that comes during the lease sends the
    // signal that is set here, which is ignored by default. Closing the file ends the lease.
    let refused = unsafe {
        libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) != 0
    };
    // NFS refuses in the same way whenever it cannot tell.
    refused
        && std::io::Error::last_os_error().kind() == std::io::ErrorKind::WouldBlock
        && rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type != rustix::fs::NFS_SUPER_MAGIC)
}

#[cfg(not(target_os = "linux"))]
fn is_being_written(_: &File) -> bool {
    false
}

fn unfit(cause: &str) -> Error {
    Error::unsupported(cause, "leave it as it is")
}

/// Refuses a file that is not ours to remove. It gives who may read it, which a merged file must not change.
pub(super) fn check_at_rest(path: &Path) -> Result<String> {
    if is_url(path) {
        return Ok(String::new());
    }
    let metadata = fs::symlink_metadata(path)?;
    if !metadata.is_file() {
        return Err(unfit("it is a link or a special file"));
    }
    if is_being_written(&File::open(path)?) {
        return Err(unfit("another program has it open for writing"));
    }
    Ok(format!("owner={}:{}; readers={:o}", metadata.uid(), metadata.gid(), metadata.mode() & 0o444))
}

impl Examiner {
    pub(super) fn new(context: &Context, table: &TableDef, keeps_access: bool) -> Result<Self> {
        // Each file is taken as it is stored, whatever the table's columns have become.
        let format = table.format.clone().or_else(|| (!table.columns.is_empty()).then(|| "text".to_owned()));
        let bare = TableDef { format, properties: table.properties.clone(), ..TableDef::default() };
        let context = Context { report: Arc::default(), ..context.clone() };
        let opener = Opener::new(&context, &bare, &Reading { assume_utc: true, ..Reading::default() })?;
        let knows_header = bare.format.is_some() || table.properties.get("skip.header.line.count").is_some();
        Ok(Self {
            opener,
            declares_text: bare.format.as_deref() == Some("text"),
            knows_header,
            keeps_access,
            keys: Mutex::default(),
        })
    }

    pub(super) fn open(&self, file: &InputFile) -> Result<Opened> {
        let reader = self.opener.open(file)?.reader;
        Ok(Opened { mergeable: reader.clone().mergeable()?, reader })
    }

    fn shared(&self, key: String) -> Arc<str> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        keys.get(key.as_str()).cloned().unwrap_or_else(|| {
            let key: Arc<str> = key.into();
            keys.insert(key.clone());
            key
        })
    }

    /// Anything at all opens as text, so text needs a closer look.
    fn first_lines(&self, file: &InputFile) -> Result<Option<[u64; 2]>> {
        const SAMPLE: usize = 4096;
        if self.declares_text {
            return Ok(None);
        }
        let start = Blocks::open(file.open()?, SAMPLE)?.next().transpose()?.map(|it| it.data).unwrap_or_default();
        if start.contains(&0) && Codec::split_extension(&file.name).1 == Codec::None {
            return Err(unfit("it is in no known format"));
        }
        let mut lines = start.split(|&byte| byte == b'\n').map(xxh3_64);
        Ok((!self.knows_header).then(|| [(); 2].map(|()| lines.next().unwrap_or_default())))
    }

    /// An ACID file stops the whole run, as the outer error. The inner one is why this file cannot be merged.
    pub(super) fn examine(&self, path: &Path, stamp: Option<Stamp>) -> Result<Result<Likeness>> {
        let opened = check_at_rest(path).and_then(|access| {
            let file = InputFile::listed(path.to_owned(), stamp, 0)?;
            Ok((if self.keeps_access { access } else { String::new() }, self.opener.open(&file)?, file))
        });
        let (access, OpenFile { format, reader }, file) = match opened {
            Ok(opened) => opened,
            Err(error) => return Ok(Err(error)),
        };
        managed::check_columns(reader.schema()).map_err(|error| error.in_file(path.display()))?;
        Ok(guarded(|| {
            let (mergeable, mut common) = (reader.clone().mergeable()?, format!("format={format}; {access}"));
            if format == "text" {
                common += &format!("; extension={}", extension(&name_of(path)));
            } else if format == "rcfile" {
                // Its header does not say whether its cells are text or binary.
                let facts = reader.describe(None)?.facts;
                common
                    .extend(facts.iter().filter(|(label, _)| *label == "serde").map(|(_, it)| format!("; serde={it}")));
            }
            let whole = |key: String| self.shared(format!("{common}; {key}"));
            Ok(Likeness {
                copy_key: mergeable.copy_key().map(whole),
                rewrite_key: mergeable.rewrite_key().map(whole),
                stripe_size: mergeable.stripe_size(),
                first_lines: if format == "text" { self.first_lines(&file)? } else { None },
            })
        }))
    }
}
