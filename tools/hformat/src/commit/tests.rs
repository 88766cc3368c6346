//! Breaks each job at every one of its steps on the disk.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use hformat_core::Result;
use hformat_table::TableDef;
use tempfile::TempDir;

use super::{Workspace, faults::with_hook, stamp::Tree};
use crate::{Concatenation, Context, Existing, Reading, Writing};

/// The visible rows of each folder that has any.
type Rows = BTreeMap<PathBuf, Vec<String>>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Job {
    Concatenate,
    ConcatenateFlat,
    Overwrite,
    OverwriteFlat,
    Append,
    Create,
}

const JOBS: [Job; 6] =
    [Job::Concatenate, Job::ConcatenateFlat, Job::Overwrite, Job::OverwriteFlat, Job::Append, Job::Create];
const LARGE: &str = "a row that is long enough to make its file a large one\n";

fn context() -> Context {
    Context { threads: NonZero::<usize>::MIN, ..Context::default() }
}

struct Scene {
    job: Job,
    _folder: TempDir,
    /// The folder that holds the table, and nothing else.
    top: PathBuf,
    table: PathBuf,
    input: PathBuf,
}

impl Scene {
    fn new(job: Job) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().canonicalize().unwrap();
        let scene =
            Self { job, top: real.join("top"), table: real.join("top/t"), input: real.join("in.csv"), _folder: folder };
        let is_flat = matches!(job, Job::ConcatenateFlat | Job::OverwriteFlat);
        fs::write(&scene.input, if is_flat { "v\nx\ny\n" } else { "v,k\nx,1\ny,2\nz,3\n" }).unwrap();
        fs::create_dir(&scene.top).unwrap();
        let files = [("a", "a\n"), (".a.crc", "sum"), ("HIVE_UNION_SUBDIR_1/b", "b"), ("c", LARGE), ("_SUCCESS", "")];
        let partitions: &[&str] = if job == Job::Create {
            &[]
        } else if is_flat {
            &[""]
        } else {
            &["k=1", "k=2"]
        };
        for (partition, (name, text)) in partitions.iter().flat_map(|it| files.map(|file| (it, file))) {
            let path = scene.table.join(partition).join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        scene
    }

    fn run(&self) -> Result<()> {
        let existing = match self.job {
            Job::Concatenate | Job::ConcatenateFlat => {
                return context()
                    .concatenate(&self.table, &Concatenation { target_size: 50, ..Default::default() })
                    .map(drop);
            }
            Job::Append => Existing::Append,
            _ => Existing::Overwrite,
        };
        let keys = if self.job == Job::OverwriteFlat { "" } else { "partitioned by (k int)" };
        let table: TableDef = format!("create table t (v string) {keys}").parse().unwrap();
        let writing = Writing { table: Some(table), existing, ..Writing::default() };
        context().scan(&[&self.input], &Reading::default())?.convert(&self.table, &writing).map(drop)
    }

    fn recover(&self) -> Result<()> {
        Workspace::remove(&Workspace::lock(&context(), &self.table, "")?.abandoned()?)
    }

    /// Every file's path, hidden or not.
    fn files(&self) -> Vec<PathBuf> {
        let mut files = Tree::of(&self.top, |_| true).unwrap().files;
        files.sort();
        files
    }

    /// Runs `work`, failing the steps that pass the test. It also says how many steps there were.
    fn failing<T>(&self, fails: impl Fn(usize, &str) -> bool + Send + 'static, work: impl FnOnce() -> T) -> (T, usize) {
        let count = Arc::new(Mutex::new(0));
        let counter = count.clone();
        let hook = move |doing: &'static str, _: &Path| {
            *counter.lock().unwrap() += 1;
            let number = *counter.lock().unwrap() - 1;
            if fails(number, doing) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        };
        (with_hook(&self.top, hook, work), *count.lock().unwrap())
    }
}

/// What a reader sees, found without the code under test.
fn rows(top: &Path) -> Rows {
    let is_visible = |path: &Path| !path.file_name().unwrap().to_str().unwrap().starts_with(['.', '_']);
    let mut rows = Rows::new();
    for file in Tree::of(top, is_visible).unwrap().files.into_iter().filter(|file| is_visible(file)) {
        let folder = file.parent().unwrap().iter().filter(|it| *it != "HIVE_UNION_SUBDIR_1").collect();
        let lines = rows.entry(folder).or_default();
        lines.extend(fs::read_to_string(top.join(file)).unwrap().lines().map(str::to_owned));
        lines.sort();
    }
    rows
}

struct Expected {
    before: Rows,
    after: Rows,
    files_before: Vec<PathBuf>,
    files_after: Vec<PathBuf>,
    steps: usize,
}

impl Expected {
    fn of(job: Job) -> Self {
        let scene = Scene::new(job);
        let (before, files_before) = (rows(&scene.top), scene.files());
        let ((), steps) = scene.failing(|_, _| false, || scene.run().unwrap());
        let (after, files_after) = (rows(&scene.top), scene.files());
        assert_ne!(files_before, files_after, "{job:?}");
        assert_eq!(before == after, matches!(job, Job::Concatenate | Job::ConcatenateFlat), "{job:?}");
        Self { before, after, files_before, files_after, steps }
    }

    /// Each partition is whole, as it was or as it will be.
    fn check_instant(&self, scene: &Scene, case: &str) {
        let now = rows(&scene.top);
        for folder in self.before.keys().chain(self.after.keys()).chain(now.keys()) {
            assert!([self.before.get(folder), self.after.get(folder)].contains(&now.get(folder)), "{case}: {now:?}");
        }
    }

    /// The job is done or undone as a whole, with nothing left behind. Concatenating is whole by partition.
    fn check_settled(&self, scene: &Scene, case: &str) {
        if scene.job == Job::Concatenate {
            assert_eq!(rows(&scene.top), self.before, "{case}");
            scene.run().unwrap();
        }
        let outcomes = [(&self.before, &self.files_before), (&self.after, &self.files_after)];
        assert!(outcomes.contains(&(&rows(&scene.top), &scene.files())), "{case}: {:?}", scene.files());
    }
}

#[test]
fn a_failure_at_any_step_loses_nothing_and_is_reported_truly() {
    const NEEDS_SPACE: [&str; 5] = ["creating", "writing", "linking", "making the folder", "flushing"];
    for (job, stays_full) in JOBS.into_iter().flat_map(|job| [(job, false), (job, true)]) {
        let expected = Expected::of(job);
        for step in 0..expected.steps {
            let (scene, case) = (Scene::new(job), format!("{job:?}, step {step}, the disk stays full: {stays_full}"));
            let fails = move |at, doing: &str| at == step || stays_full && at > step && NEEDS_SPACE.contains(&doing);
            let (result, _) = scene.failing(fails, || scene.run());
            assert_eq!(&rows(&scene.top), if result.is_ok() { &expected.after } else { &expected.before }, "{case}");
            assert!(
                result.as_ref().err().is_none_or(|error| error.to_string().contains("free some space")),
                "{case}: {result:?}"
            );
            scene.recover().unwrap();
            assert_eq!(&rows(&scene.top), if result.is_ok() { &expected.after } else { &expected.before }, "{case}");
            expected.check_settled(&scene, &case);
        }
    }
}

#[test]
fn a_death_at_any_step_and_again_during_recovery_loses_nothing() {
    for job in JOBS {
        let expected = Expected::of(job);
        for step in 0..expected.steps {
            let (scene, case) = (Scene::new(job), format!("{job:?}, step {step}"));
            scene.failing(move |at, _| at >= step, || _ = scene.run());
            expected.check_instant(&scene, &case);
            // Each attempt gets one step further than the last.
            for allowed in 0.. {
                let (_, steps) = scene.failing(move |at, _| at >= allowed, || scene.recover());
                expected.check_instant(&scene, &case);
                if steps <= allowed {
                    break;
                }
            }
            expected.check_settled(&scene, &case);
        }
    }
}

/// What another program does to a folder. It gives the rows that it added and those that it removed.
type Deed = fn(&Path) -> io::Result<(&'static [&'static str], &'static [&'static str])>;

const DEEDS: [(&str, Deed); 7] = [
    ("adds a file", |folder| fs::write(folder.join("new"), "n\n").map(|()| (&["n"][..], &[][..]))),
    ("takes the merged file's name", |folder| {
        fs::File::create_new(folder.join("000000_0_copy_100"))?.write_all(b"n\n").map(|()| (&["n"][..], &[][..]))
    }),
    ("appends to an input", |folder| {
        fs::File::options().append(true).open(folder.join("a"))?.write_all(b"n\n").map(|()| (&["n"][..], &[][..]))
    }),
    ("removes an input", |folder| fs::remove_file(folder.join("a")).map(|()| (&[][..], &["a"][..]))),
    ("renames the large file", |folder| fs::rename(folder.join("c"), folder.join("d")).map(|()| (&[][..], &[][..]))),
    ("removes the large file", |folder| fs::remove_file(folder.join("c")).map(|()| (&[][..], &[LARGE][..]))),
    ("replaces the large file", |folder| {
        fs::write(folder.join(".c"), "n\n")?;
        fs::rename(folder.join(".c"), folder.join("c")).map(|()| (&["n"][..], &[LARGE][..]))
    }),
];

#[test]
fn what_another_program_does_between_any_two_steps_is_kept() {
    let expected = Expected::of(Job::ConcatenateFlat);
    for ((name, deed), step) in DEEDS.into_iter().flat_map(|deed| (0..expected.steps).map(move |step| (deed, step))) {
        let scene = Scene::new(Job::ConcatenateFlat);
        let wanted = Arc::new(Mutex::new(expected.before[Path::new("t")].clone()));
        let (table, model, mut steps) = (scene.table.clone(), wanted.clone(), 0..);
        let hook = move |_: &'static str, _: &Path| {
            if let Some(Ok((added, removed))) = (steps.next() == Some(step)).then(|| deed(&table)) {
                let mut rows = model.lock().unwrap();
                rows.retain(|row| removed.iter().all(|gone| gone.trim_end() != row));
                rows.extend(added.iter().map(|&row| row.to_owned()));
                rows.sort();
            }
            Ok(())
        };
        let result = with_hook(&scene.top, hook, || scene.run());
        assert_eq!(rows(&scene.top)[Path::new("t")], *wanted.lock().unwrap(), "{name} before step {step}: {result:?}");
        assert!(result.is_ok() || name.ends_with("an input"), "{name} before step {step}: {result:?}");
    }
}

#[test]
fn a_file_that_arrives_just_before_the_swap_is_moved_back_by_recovery() {
    let scene = Scene::new(Job::ConcatenateFlat);
    let (table, mut dead) = (scene.table.clone(), false);
    let hook = move |doing: &'static str, _: &Path| match doing {
        _ if dead => Err(io::ErrorKind::Other.into()),
        "swapping the folder" => fs::write(table.join("new"), "n\n").map(|()| dead = true),
        _ => Ok(()),
    };
    with_hook(&scene.top, hook, || scene.run()).unwrap_err();
    assert!(!scene.table.join("new").exists());
    scene.recover().unwrap();
    assert_eq!(rows(&scene.top)[Path::new("t")], ["a", LARGE.trim_end(), "b", "n"]);
}

/// A power cut keeps only what was flushed, so each step must come after the flushes that it relies on.
#[test]
fn nothing_is_swapped_before_it_is_flushed_or_removed_before_the_swap_is() {
    let (scene, log) = (Scene::new(Job::ConcatenateFlat), Arc::new(Mutex::new(Vec::new())));
    let (top, writer) = (scene.top.clone(), log.clone());
    let hook = move |doing: &'static str, path: &Path| {
        writer.lock().unwrap().push(format!("{doing} /{}", path.strip_prefix(&top).unwrap().display()));
        Ok(())
    };
    with_hook(&scene.top, hook, || scene.run()).unwrap();
    let mut log = log.lock().unwrap();
    // Flushes that follow one another are made at once.
    log.chunk_by_mut(|a, b| a.starts_with("flushing") && b.starts_with("flushing")).for_each(<[_]>::sort);
    let mut steps = log.iter();
    for wanted in [
        "writing /.t.hformat/0/new/000000_0_copy_100",
        "linking /t/c",
        "flushing /",
        "flushing /.t.hformat",
        "flushing /.t.hformat/0",
        "flushing /.t.hformat/0/draft",
        "flushing /.t.hformat/0/new",
        "flushing /.t.hformat/0/new/000000_0_copy_100",
        "renaming /.t.hformat/0/journal",
        "flushing /.t.hformat/0",
        "swapping the folder /t",
        "flushing /",
        "renaming /.t.hformat/0/settled",
        "flushing /.t.hformat/0",
        "removing /.t.hformat/0/new/a",
        "flushing /t",
        "removing the staged files /.t.hformat/0",
    ] {
        assert!(steps.any(|step| step == wanted), "{wanted} is missing or too early in {log:#?}");
    }
    assert!(log.iter().take_while(|step| !step.ends_with("settled")).all(|step| !step.starts_with("removing")));
}

#[test]
fn a_second_job_is_refused_from_the_first_step_to_the_last_change() {
    for job in JOBS {
        let scene = Scene::new(job);
        let (table, mut steps) = (scene.table.clone(), 0..);
        let hook = move |doing: &'static str, _: &Path| {
            // A new table's lock is on the folder that its first step makes.
            if steps.next() > Some(0) && table.exists() && doing != "removing the folder" {
                let error = Workspace::lock(&context(), &table, "").err().expect(doing);
                assert!(error.cause().contains("holds the lock"), "{error}");
            }
            Ok(())
        };
        with_hook(&scene.top, hook, || scene.run()).unwrap();
    }
}

#[test]
fn a_full_disk_stops_the_merging_of_every_format() {
    for format in ["text", "sequencefile", "rcfile", "orc", "avro", "parquet"] {
        let scene = Scene::new(Job::Create);
        let writing = Writing { format: Some(format.into()), existing: Existing::Append, ..Writing::default() };
        let scan = context().scan(&[&scene.input], &Reading::default()).unwrap();
        scan.convert(&scene.table, &writing).unwrap();
        fs::copy(scene.table.join("000000_0"), scene.table.join("000000_0_copy_1")).unwrap();
        let (before, merge) = (scene.files(), || context().concatenate(&scene.table, &Concatenation::default()));
        let (result, _) = scene.failing(|_, doing| doing == "writing", merge);
        assert!(result.unwrap_err().to_string().contains("free some space"), "{format}");
        assert_eq!(scene.files(), before, "{format}");
    }
}

#[test]
fn resuming_keeps_the_finished_partitions_whose_inputs_are_unchanged() {
    let (source, scene) = (Scene::new(Job::Concatenate), Scene::new(Job::Create));
    let convert = |resume| {
        let writing = Writing { format: Some("text".into()), resume, ..Writing::default() };
        context().scan(&[&source.table], &Reading::default())?.convert(&scene.table, &writing)
    };
    let mut dead = false;
    let dies_before_publishing = move |doing: &'static str, _: &Path| {
        dead |= doing == "removing the staged files";
        if dead { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    };
    with_hook(&scene.top, dies_before_publishing, || convert(false)).unwrap_err();
    fs::write(source.table.join("k=2/a"), "changed\n").unwrap();
    let written = Arc::new(Mutex::new(Vec::new()));
    let log = written.clone();
    let hook = move |doing: &'static str, path: &Path| {
        log.lock().unwrap().extend((doing == "creating" && path.ends_with("000000_0")).then(|| path.to_owned()));
        Ok(())
    };
    assert_eq!(with_hook(&scene.top, hook, || convert(true)).unwrap().rows, 6);
    assert!(matches!(&written.lock().unwrap()[..], [only] if only.ends_with("k=2/000000_0")));
    assert_eq!(rows(&scene.top), rows(&source.top));
    assert_eq!(scene.files().len(), 2);
}
