//! The tutorial's blocks print what the `text` block after each shows.

use std::process::Command;

#[test]
fn the_tutorial_prints_what_it_shows() {
    let (page, folder) = (include_str!("../../../../docs/sql-tutorial.md"), tempfile::tempdir().unwrap());
    let mut blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).peekable();
    let mut shown_blocks = 0;
    while let Some((language, code)) = blocks.next() {
        let (program, flag) = if language == "sql" { (env!("CARGO_BIN_EXE_hformat-sql"), "-e") } else { ("sh", "-ec") };
        let output = Command::new(program).args([flag, code]).current_dir(&folder).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let shown = blocks.next_if(|(language, _)| *language == "text").inspect(|_| shown_blocks += 1);
        assert_eq!(printed, shown.map_or("", |(_, text)| text), "{code}");
    }
    assert!(shown_blocks > 0);
}
