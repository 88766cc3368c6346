//! Reads statements as a person types them.

use std::io;

use hformat::Result;
use rustyline::{DefaultEditor, error::ReadlineError};

use super::{Shell, script};

const HISTORY: &str = ".hformat_sql_history";

impl Shell {
    /// Runs until `quit;` or the end of input. A statement that fails ends only its own line.
    pub(super) fn converse(&mut self) -> Result<()> {
        let mut editor = DefaultEditor::new().map_err(io::Error::other)?;
        // Without a history, the prompt still works.
        let history = std::env::home_dir().unwrap_or_default().join(HISTORY);
        _ = editor.load_history(&history);
        let mut typed = String::new();
        loop {
            let prompt = self.session.prompt();
            let prompt = if typed.is_empty() { prompt } else { format!("{:>1$}", "> ", prompt.len()) };
            match editor.readline(&prompt) {
                Ok(line) => typed += &(line + "\n"),
                Err(ReadlineError::Interrupted) => typed.clear(),
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(io::Error::other(error).into()),
            }
            if script::split(&typed).1.is_some() {
                continue;
            }
            _ = editor.add_history_entry(typed.trim_end());
            _ = editor.append_history(&history);
            match self.run_script(&std::mem::take(&mut typed), None) {
                Ok(flow) if flow.is_break() => return Ok(()),
                Ok(_) => {}
                Err(error) => self.status().fail(&error),
            }
        }
    }
}
