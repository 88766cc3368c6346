//! `hformat sql` hands over to another program.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

#[test]
fn every_argument_goes_to_the_program_beside_it_or_on_the_path() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [own, other] = ["own", "other"].map(|name| folder.path().join(name));
    [&own, &other].iter().for_each(|it| fs::create_dir(it).unwrap());
    fs::hard_link(env!("CARGO_BIN_EXE_hformat"), own.join("hformat")).unwrap();
    let install = |place: &Path, name: &str| {
        fs::write(place.join("hformat-sql"), format!("#!/bin/sh\nprintf '%s|' {name} \"$@\"; exit 7")).unwrap();
        fs::set_permissions(place.join("hformat-sql"), fs::Permissions::from_mode(0o755)).unwrap();
    };
    let run = || {
        let words = ["--threads", "1", "sql", "--help", "-q", "-e", "SELECT 'a b'", "--", "sql"];
        let output = Command::new(own.join("hformat")).args(words).env("PATH", &other).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    assert!(matches!(run(), (1, message) if message.contains("cargo install --locked --path tools/sql")));
    install(&other, "other");
    assert_eq!(run(), (7, "other|--threads|1|--help|-q|-e|SELECT 'a b'|--|sql|".into()));
    install(&own, "own");
    assert!(run().1.starts_with("own|"));
}
