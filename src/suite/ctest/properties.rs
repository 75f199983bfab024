//! Turns CTest's entries and their properties into tests.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::folder::time_limit;
use super::listing::{Entry, Properties};
use super::{BuildFolder, Criteria, cases, environment};
use crate::binary::Patterns;
use crate::host::Invocation;
use crate::impact::Environment;
use crate::suite::{CommandTest, Job, Test};
use crate::{Error, Result};

pub const GROUP: &str = "ctest";

/// The tests that play one part in each fixture.
struct Parts<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Parts<'a> {
    fn new(entries: &'a [Entry], fixtures: impl Fn(&Properties) -> &[String]) -> Self {
        let mut tests = HashMap::<_, Vec<_>>::new();
        for entry in entries {
            fixtures(&entry.properties).iter().for_each(|it| tests.entry(it.as_str()).or_default().push(&*entry.name));
        }
        Self(tests)
    }

    fn of(&self, fixtures: &[String], except: &str) -> Vec<String> {
        let tests = fixtures.iter().filter_map(|fixture| self.0.get(fixture.as_str())).flatten();
        tests.filter(|&&test| test != except).map(|&test| test.to_owned()).collect()
    }
}

/// In CTest's order. Binaries are split into their cases, but for the tests that match `kept_whole`.
pub fn tests(folder: &Arc<BuildFolder>, kept_whole: &Patterns) -> Result<Vec<Test>> {
    let entries = folder.list()?;
    if entries.is_empty() {
        return Err(Error::input(&folder.path, "has no tests; the top CMakeLists.txt must call enable_testing()"));
    }
    let mut inherited: Environment = std::env::vars_os().collect();
    inherited.insert("CTEST_INTERACTIVE_DEBUG_MODE".into(), "1".into());
    inherited.extend(folder.configuration.as_ref().map(|name| ("CMAKE_CONFIG_TYPE".into(), name.into())));
    let (inherited, group) = (Arc::new(inherited), Arc::<str>::from(GROUP));
    let setups = Parts::new(&entries, |it| &it.fixtures_setup);
    let cleanups = Parts::new(&entries, |it| &it.fixtures_cleanup);
    let depended_on: HashSet<_> = entries.iter().flat_map(|entry| &entry.properties.depends).collect();

    let tests_of = |entry @ Entry { name, properties, .. }: &Entry| {
        let command = Arc::new(command(entry, folder, &inherited));
        let needs = setups.of(&properties.fixtures_required, name);
        let after = [needs.clone(), setups.of(&properties.fixtures_cleanup, name)].concat();
        // The clock starts again at the match, so a test may take both limits, and no longer.
        let extra = properties.timeout_after_match.as_ref().map_or(0.0, |it| it.timeout);
        let test = Test {
            is_ignored: properties.disabled,
            is_fixture: !properties.fixtures_setup.is_empty() || !properties.fixtures_cleanup.is_empty(),
            follows: properties.depends.iter().filter(|it| !after.contains(it) && *it != name).cloned().collect(),
            cleanups: [&properties.fixtures_required, &properties.fixtures_setup]
                .map(|it| cleanups.of(it, name))
                .concat(),
            after,
            needs,
            is_serial: properties.run_serial || properties.processors > 1,
            locks: properties.resource_lock.clone(),
            timeout: properties.timeout.filter(|&it| it > 0.0).and_then(|limit| time_limit(limit + extra)),
            ..Test::new(name.clone(), group.clone(), Job::Command(command.clone()))
        };
        // One that is tied to others may be made by them, or leave state for them.
        let is_tied = !properties.depends.is_empty() || depended_on.contains(name);
        let cases = (!is_tied && !kept_whole.matches(name)).then(|| cases::split(&test, &command));
        cases.flatten().unwrap_or_else(|| vec![test])
    };
    Ok(entries.par_iter().flat_map_iter(tests_of).collect())
}

fn command(entry: &Entry, folder: &Arc<BuildFolder>, inherited: &Arc<Environment>) -> CommandTest {
    let properties @ Properties { environment: settings, environment_modification: modifications, .. } =
        &entry.properties;
    let environment = match settings.is_empty() && modifications.is_empty() {
        true => Ok(inherited.clone()),
        false => environment::changed(inherited, settings, modifications).map(Arc::new),
    };
    let invocation = Invocation {
        words: entry.command.iter().map(Into::into).collect(),
        folder: folder.path.join(&properties.working_directory),
        environment: environment.as_ref().unwrap_or(inherited).clone(),
    };
    CommandTest {
        required_files: properties.required_files.iter().map(|file| invocation.folder.join(file)).collect(),
        criteria: Criteria {
            will_fail: properties.will_fail,
            pass: properties.pass_regular_expression.clone(),
            fail: properties.fail_regular_expression.clone(),
            skip: properties.skip_regular_expression.clone(),
            skip_status: properties.skip_return_code,
        },
        fault: environment.err(),
        found_later_in: entry.command.is_empty().then(|| folder.clone()),
        ..CommandTest::new(invocation)
    }
}
