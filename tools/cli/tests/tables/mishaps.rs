//! Damaged tables, and what can go wrong around a job. No input may change, and no partial output may stay.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, symlink},
        process::CommandExt,
    },
    process::{Command, Stdio},
};

use crate::Warehouse;

/// The table `t`, of ORC files in the partitions `k=0` to `k=2`.
fn table() -> Warehouse {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..9000, 3);
    at.ok("convert n.csv t --to orc --partition-by k");
    at
}

fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn cut(at: &Warehouse, name: &str, size: u64) {
    fs::File::options().write(true).open(at.path(name)).unwrap().set_len(size).unwrap();
}

#[test]
fn a_salvage_publishes_the_other_files_and_lists_what_it_left() {
    let at = table();
    at.ok("convert t whole --to parquet --salvage");
    cut(&at, "t/k=0/000000_0", 900);
    at.refuses("convert t rest --to parquet", "t/k=0/000000_0");
    at.refuses("convert t whole --to parquet --salvage --overwrite", "never replaces");
    at.refuses("convert t/k=0/000000_0 none.orc --salvage", "nothing can be salvaged");
    let (status, said) = outcome(&mut at.command("convert t rest --to parquet --salvage --quiet"));
    assert!(status == Some(3) && said.starts_with("left out: t/k=0/000000_0, all 900 bytes: "), "{said}");
    assert_eq!((said.lines().count(), at.rows("rest")), (1, at.rows("whole --where k>0")));
}

#[test]
fn a_salvage_keeps_every_bucket_and_each_row_in_its_own() {
    let at = Warehouse::new();
    at.hive_table("table-partitioned-bucketed-rcfile");
    let (files, all) = (at.files("t"), at.rows("t --ddl t.sql").len());
    let [first, second] = [0, 1].map(|index| format!("t/{}", files[index]));
    let lost: usize = [&first, &second].map(|name| at.rows(&format!("{name} --ddl t.sql")).len()).iter().sum();
    cut(&at, &first, 10);
    cut(&at, &second, fs::metadata(at.path(&second)).unwrap().len() - 3);
    let (status, said) = outcome(&mut at.command("verify t --ddl t.sql"));
    assert!(status == Some(1) && said.contains(&first) && said.contains(&second), "{said}");
    let (status, said) = outcome(&mut at.command("convert t copy --ddl t.sql --to orc --salvage"));
    assert!(status == Some(3) && said.matches("left out").count() == 2, "{said}");
    at.ok("verify copy --ddl t.sql");
    assert_eq!((at.files("copy"), at.rows("copy").len()), (files, all - lost));
}

#[test]
fn a_resumed_salvage_lists_the_damage_again() {
    let at = Warehouse::new();
    at.numbers("n.csv", 0..9000, 3);
    at.ok("convert n.csv t --to avro --partition-by k --stripe-size 4000");
    cut(&at, "t/k=0/000000_0", 9000);
    at.write("t/k=3/000000_0", "one\u{1}two\n");
    let line = "convert t copy --to orc --schema id:bigint,name:string --salvage --resume --threads 1";
    assert_eq!(outcome(&mut at.command(line)).0, Some(1));
    at.write("t/k=3/000000_0", "1\u{1}two\n");
    let (status, said) = outcome(&mut at.command(line));
    assert!(status == Some(3) && said.contains("left out: t/k=0/") && said.contains("interrupted run: 2"), "{said}");
}

#[test]
fn an_output_that_finds_no_room_is_named_and_removed() {
    let at = table();
    let before = at.files("");
    for (output, options) in [("o.csv", ""), ("o", "--to text"), ("o.csv", "--sort-by name")] {
        let script = format!("ulimit -f 8; exec \"$0\" convert t {output} {options}");
        let mut shell = Command::new("sh");
        let (status, said) = outcome(shell.args(["-c", &script, env!("CARGO_BIN_EXE_hformat")]).current_dir(&at.0));
        assert!(status == Some(1) && said.starts_with(&format!("error: {output}: ")), "{said}");
        assert!(said.contains("File too large") && at.files("") == before, "{said}");
    }
    let (status, said) = outcome(at.command("convert t - --to csv").stdout(fs::File::create("/dev/full").unwrap()));
    assert!(status == Some(1) && said.starts_with("error: standard output: No space left"), "{said}");
}

#[test]
fn ctrl_c_removes_what_was_staged() {
    for (output, signal) in [("o.orc", "-INT"), ("o --to orc --partition p=1", "-INT"), ("o.orc", "-TERM")] {
        let at = Warehouse::new();
        // The same file many times over makes a job that is long on any machine.
        at.write("lines", "a line of text\n".repeat(500_000));
        let line = format!("convert {} {output} --schema s:string --threads 1", "lines ".repeat(500));
        let mut child = at.command(&line).stderr(Stdio::piped()).spawn().unwrap();
        while fs::read_dir(&at.0).unwrap().count() == 1 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.contains("the job was interrupted"), "{said}");
        assert_eq!(fs::read_dir(&at.0).unwrap().count(), 1);
    }
}

#[test]
fn an_unreadable_file_or_folder_stops_even_a_salvage() {
    const NOBODY: u32 = 65534;
    let at = table();
    // Root reads everything, and another user may not be able to reach the build folder.
    let (is_root, program) = (fs::metadata(&at.0).unwrap().uid() == 0, env!("CARGO_BIN_EXE_hformat"));
    if is_root {
        assert!(Command::new("cp").arg(program).arg(at.path("")).status().unwrap().success());
    }
    let allow = |name: &str, mode| fs::set_permissions(at.path(name), Permissions::from_mode(mode)).unwrap();
    allow("", 0o777);
    let before = at.files("");
    for (name, options) in [("t/k=1/000000_0", &[][..]), ("t/k=1/000000_0", &["--salvage"]), ("t/k=2", &[])] {
        let mut command = Command::new(if is_root { at.path("hformat") } else { program.into() });
        command.args(["convert", "t", "o", "--to", "text"]).args(options).current_dir(&at.0);
        allow(name, 0);
        let (status, said) = outcome(if is_root { command.uid(NOBODY) } else { &mut command });
        allow(name, 0o755);
        assert!(status == Some(1) && said.starts_with(&format!("error: {name}: Permission denied")), "{said}");
        assert_eq!(at.files(""), before);
    }
}

#[test]
fn a_loop_of_links_is_named() {
    let at = table();
    for (target, words) in [(".", "a link that loops"), ("link", "Too many levels of symbolic links")] {
        symlink(target, at.path("t/k=1/link")).unwrap();
        let (status, said) = outcome(&mut at.command("convert t o --to text"));
        assert!(status == Some(1) && said.starts_with("error: t/k=1/link") && said.contains(words), "{said}");
        fs::remove_file(at.path("t/k=1/link")).unwrap();
    }
    assert_eq!(fs::read_dir(&at.0).unwrap().count(), 2);
}

#[test]
fn no_output_overlaps_an_input_even_through_links() {
    let at = table();
    fs::create_dir_all(at.path("files/k=1")).unwrap();
    fs::create_dir(at.path("folders")).unwrap();
    symlink("../t/k=1", at.path("folders/k=1")).unwrap();
    symlink("../../t/k=1/000000_0", at.path("files/k=1/000000_0")).unwrap();
    let before = at.rows("t");
    for paths in ["t t", "t t/k=1/o.orc", "t t/a/b", "t/k=1 t", "folders t", "folders t/k=1/o.orc", "files t"] {
        at.refuses(&format!("convert {paths} --to orc --overwrite --where id<9"), "overlaps the input");
    }
    assert_eq!(at.rows("t"), before);
}
