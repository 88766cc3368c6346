use std::{
    env,
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use clap::Args;
use hformat::Error;

/// A program of its own, because its query engine takes long to build.
const PROGRAM: &str = "hformat-sql";

/// Run HiveQL on a warehouse's folders; this needs the program hformat-sql
#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Sql {
    /// Passed to hformat-sql: see `hformat sql --help`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    #[arg(skip)]
    invoked_as: PathBuf,
}

impl Sql {
    /// Takes every word of the command line but the two names, so that options such as `--threads` go too.
    pub fn take_all(&mut self, mut words: Vec<OsString>) {
        self.invoked_as = words.remove(0).into();
        _ = words.iter().position(|word| word == "sql").map(|at| words.remove(at));
        self.arguments = words;
    }

    /// Becomes the other program, or says why it cannot.
    pub fn run(self) -> Error {
        // Under Python the executable is the interpreter, and only the first word says where the script is.
        let script = Some(self.invoked_as).filter(|path| path.parent().is_some_and(|it| it != Path::new("")));
        let mut beside = script.into_iter().chain(env::current_exe()).map(|own| own.with_file_name(PROGRAM));
        let program = beside.find(|path| path.is_file()).unwrap_or(PROGRAM.into());
        match Command::new(&program).args(self.arguments).exec() {
            error if error.kind() == io::ErrorKind::NotFound => Error::unsupported(
                format!("{PROGRAM} is neither beside hformat nor on the PATH"),
                "install it with `cargo install --locked --path tools/sql` in a checkout of hformat",
            ),
            error => Error::from(error).in_file(program.display()),
        }
    }
}
