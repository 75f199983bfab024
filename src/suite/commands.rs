//! The `[[test]]` commands of `callgrove.toml`, and its `build`.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use super::config::{Config, Words};
use super::{CommandTest, Job, Notice, Test};
use crate::host::Invocation;
use crate::impact::Environment;
use crate::{Error, Result};

pub const GROUP: &str = "commands";

fn invocation(words: &Words, root: &Path, environment: &Arc<Environment>) -> Invocation {
    let words = match words {
        Words::Shell(line) => ["sh", "-c", line].map(Into::into).to_vec(),
        Words::Program(words) => words.iter().map(Into::into).collect(),
    };
    Invocation { words, folder: root.to_owned(), environment: environment.clone() }
}

/// Passes on each line that a build prints.
pub fn relay(output: impl Read, notify: impl Fn(String)) {
    BufReader::new(output)
        .split(b'\n')
        .map_while(io::Result::ok)
        .for_each(|line| notify(String::from_utf8_lossy(&line).into_owned()));
}

/// Runs a build command. `what` names it in an error.
pub fn run_build(mut command: Command, what: &str, notify: &dyn Fn(Notice)) -> Result<()> {
    let run = || {
        let (reader, writer) = io::pipe()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // The command holds the pipe open.
        drop(command);
        relay(reader, |line| notify(Notice::Output(line)));
        child.wait()
    };
    match run() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::Build(format!("{what} failed ({status})"))),
        Err(cause) => Err(Error::Build(format!("{what} could not be started: {cause}"))),
    }
}

pub fn build(config: &Config, root: &Path, notify: &dyn Fn(Notice)) -> Result<()> {
    let environment = Arc::new(std::env::vars_os().collect());
    let command = config.build.as_ref().map(|words| invocation(words, root, &environment).command());
    command.map_or(Ok(()), |command| run_build(command, "the `build` command of callgrove.toml", notify))
}

/// In the file's order, without the keys that rules share.
pub fn tests(config: &Config, root: &Path) -> Result<Vec<Test>> {
    let inherited: Arc<Environment> = Arc::new(std::env::vars_os().collect());
    let (group, mut names) = (Arc::<str>::from(GROUP), HashSet::new());
    let mut tests = Vec::new();
    for table in &config.tests {
        let entry = table.get_ref();
        if entry.name.trim().is_empty() || entry.name.contains(['\n', '\r']) {
            return Err(config.fault(table, "a test needs a name, on one line"));
        } else if !names.insert(&entry.name) {
            return Err(config.fault(table, format!("there is already a test named `{}`", entry.name)));
        } else if matches!(&entry.command, Words::Program(words) if words.is_empty()) {
            return Err(config.fault(table, format!("the command of `{}` is empty", entry.name)));
        }
        let mut environment = inherited.clone();
        for (name, value) in &entry.env {
            Arc::make_mut(&mut environment).insert(name.into(), value.into());
        }
        let invocation = |words| invocation(words, root, &environment);
        let command = CommandTest {
            stdin: entry.stdin.as_ref().map(|file| root.join(file)),
            expected_stdout: entry.expect_stdout.as_ref().map(|file| root.join(file)),
            setup: entry.setup.as_ref().map(invocation),
            teardown: entry.teardown.as_ref().map(invocation),
            ..CommandTest::new(invocation(&entry.command))
        };
        tests.push(Test::new(entry.name.clone(), group.clone(), Job::Command(command.into())));
    }
    Ok(tests)
}
