//! Reads what `cargo test` and the shim wrote to standard output.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use cargo_metadata::{Artifact, BuildScript, Message};

use crate::host::Invocation;
use crate::impact::Environment;

#[derive(Default)]
pub struct Reports {
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    /// Each test binary, as Cargo would have run it.
    pub tests: Vec<Invocation>,
    /// Each package's doctests: rustdoc's arguments, without rustdoc.
    pub doctests: Vec<Invocation>,
}

/// `restore` undoes what was added to the environment for the shim's sake. `None` if a report is cut short.
pub fn read(output: &[u8], restore: impl Fn(&mut Environment)) -> Option<Reports> {
    let mut fields = output.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let mut reports = Reports::default();
    while let Some(messages) = fields.next() {
        // With `-vv`, what build scripts print is here too, and may be no text.
        for message in Message::parse_stream(messages.to_string_lossy().as_bytes()).map_while(Result::ok) {
            match message {
                Message::CompilerArtifact(artifact) => reports.artifacts.push(artifact),
                Message::BuildScriptExecuted(script) => reports.scripts.push(script),
                _ => {}
            }
        }
        let Some(kind) = fields.next() else { break };
        let folder = fields.next()?.into();
        let mut list = || -> Option<Vec<OsString>> {
            let count = fields.next()?.to_str()?.parse().ok()?;
            Some(fields.by_ref().take(count).map(OsStr::to_owned).collect()).filter(|list: &Vec<_>| list.len() == count)
        };
        let (words, variables) = (list()?, list()?);
        let mut environment =
            variables.as_chunks().0.iter().map(|[name, value]| (name.clone(), value.clone())).collect();
        restore(&mut environment);
        let invocation = Invocation { words, folder, environment: Arc::new(environment) };
        if kind == "test" { reports.tests.push(invocation) } else { reports.doctests.push(invocation) }
    }
    Some(reports)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_read_whole_or_not_at_all() {
        let output = b"noise\n\0test\0/shop\x001\0deps/api\x004\0EMPTY\0\0A\0b\0";
        let reports = read(output, |environment| drop(environment.remove(OsStr::new("A")))).unwrap();
        assert_eq!(reports.tests[0].words, ["deps/api"]);
        assert_eq!(*reports.tests[0].environment, Environment::from([("EMPTY".into(), "".into())]));
        for cut in 8..output.len() - 3 {
            assert!(read(&output[..cut], |_| {}).is_none(), "cut at {cut}");
        }
    }
}
