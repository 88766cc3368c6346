//! Output appears whole or not at all, and errors name the input's row.

mod common;

use std::{fmt::Write, fs};

use common::{Folder, open, rows, text_reading};
use hformat::{Context, ErrorKind, Existing, Reading, Writing};

const SCHEMA: &str = "id int, at timestamp, note string";

/// Enough lines for several splits and chunks, with `odd` as line 250,000.
fn lines(odd: &str) -> String {
    (1..=300_000).fold(String::new(), |mut text, id| {
        _ = if id == 250_000 {
            writeln!(text, "{odd}")
        } else {
            writeln!(text, "{id}|2020-01-01 00:00:00|note {}", id % 777)
        };
        text
    })
}

#[test]
fn a_late_failure_names_its_row_and_leaves_the_old_output() {
    let folder = Folder::new();
    let output = folder.write("t.parquet", "old");
    for (odd, kind, column) in
        [("x|\\N|a", ErrorKind::BadValue, "id"), ("1|2020-01-01 00:00:00.000000001|a", ErrorKind::Loss, "at")]
    {
        let writing = Writing { existing: Existing::Overwrite, ..Default::default() };
        let error = folder.text("text", SCHEMA, &lines(odd)).convert(&output, &writing).unwrap_err();
        assert_eq!((error.kind(), error.row(), error.column()), (kind, Some(249_999), Some(column)), "{error}");
        assert_eq!(error.file(), folder.path("text").to_str());
        assert_eq!(
            (folder.names(), fs::read(&output).unwrap()),
            (vec!["t.parquet".to_owned(), "text".to_owned()], b"old".to_vec())
        );
    }
}

#[test]
fn the_output_does_not_depend_on_threads_or_memory() {
    let folder = Folder::new();
    let input = folder.write("text", lines("0|\\N|\\N"));
    for extension in ["orc", "parquet"] {
        let [one, many] = [(1, None), (5, Some(1 << 20))].map(|(threads, memory)| {
            let (context, output) = (
                Context { threads: threads.try_into().unwrap(), memory, ..Context::default() },
                folder.path(&format!("{threads}.{extension}")),
            );
            assert_eq!(
                context
                    .scan(&[&input], &text_reading(SCHEMA))
                    .unwrap()
                    .convert(&output, &Writing::default())
                    .unwrap()
                    .rows,
                300_000
            );
            fs::read(output).unwrap()
        });
        assert!(one == many, "{extension}");
    }
}

#[test]
fn an_existing_output_and_the_input_itself_are_protected() {
    let folder = Folder::new();
    folder.text("text", "id int", "1\n").convert(folder.path("t.orc"), &Writing::default()).unwrap();
    let (scan, before) = (open(folder.path("t.orc")), fs::read(folder.path("t.orc")).unwrap());
    fs::create_dir(folder.path("folder.orc")).unwrap();
    std::os::unix::fs::symlink(folder.path("t.orc"), folder.path("link.orc")).unwrap();
    let overwrite = Writing { existing: Existing::Overwrite, ..Default::default() };
    for name in ["t.orc", "link.orc", "folder.orc"] {
        assert_eq!(scan.convert(folder.path(name), &overwrite).unwrap_err().kind(), ErrorKind::Usage, "{name}");
    }
    let error = scan.convert(folder.write("other.orc", "old"), &Writing::default()).unwrap_err();
    assert!(error.to_string().contains("--overwrite"), "{error}");
    assert_eq!(fs::read(folder.path("t.orc")).unwrap(), before);
}

#[test]
fn an_input_that_changes_or_a_cancelled_job_leaves_no_output() {
    let folder = Folder::new();
    let scan = folder.text("text", "id int", "1\n");
    folder.write("text", "1\n2\n");
    assert!(scan.convert(folder.path("t.orc"), &Writing::default()).unwrap_err().cause().contains("changed"));
    let context = Context::default();
    let scan = context.scan(&[folder.path("text")], &text_reading("id int")).unwrap();
    context.progress.cancel();
    assert!(scan.convert(folder.path("t.orc"), &Writing::default()).unwrap_err().cause().contains("interrupted"));
    assert_eq!(folder.names(), ["text"]);
}

#[test]
fn text_that_starts_like_a_magic_is_text_and_a_cut_file_is_not() {
    let folder = Folder::new();
    for word in ["ORCHARD", "PAR1S", "SEQUOIA", "RCF"] {
        assert_eq!(
            rows(&folder.text("text", "s string, n int", &format!("{word}|1234\n"))),
            [format!(r#"{{"s":"{word}","n":1234}}"#)]
        );
    }
    for name in ["t.orc", "t.parquet", "t.avro"] {
        folder.text("text", "s string", "a\nb\n").convert(folder.path(name), &Writing::default()).unwrap();
        let whole = fs::read(folder.path(name)).unwrap();
        for length in [whole.len() / 2, whole.len() - 1] {
            let scan = Context::default().scan(&[folder.write("cut", &whole[..length])], &Reading::default());
            assert_eq!(
                scan.and_then(|scan| scan.verify()).unwrap_err().kind(),
                ErrorKind::Corrupt,
                "{name} at {length}"
            );
        }
    }
}
