//! What CMake wrote down about a build folder, and building it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::suite::Notice;
use crate::suite::commands::run_build;
use crate::{Error, Result};

const CACHE: &str = "CMakeCache.txt";

pub struct BuildFolder {
    pub path: PathBuf,
    pub source: PathBuf,
    cmake: PathBuf,
    pub(super) ctest: PathBuf,
    /// Only for a generator that builds several.
    pub(super) configuration: Option<String>,
}

impl BuildFolder {
    pub fn open(given: &Path) -> Result<Self> {
        let Ok(cache) = fs::read(given.join(CACHE)) else {
            let advice = format!("configure it with `cmake -B {} -DCMAKE_BUILD_TYPE=Debug`", given.display());
            return Err(Error::input(given, format!("is not a CMake build folder; {advice}")));
        };
        let (path, cache) = (given.canonicalize().map_err(Error::io(given))?, String::from_utf8_lossy(&cache));
        let entries: HashMap<_, _> =
            cache.lines().filter_map(|line| Some((line.split_once(':')?.0, line.split_once('=')?.1))).collect();
        let folder = |key| Path::new(entries.get(key)?).canonicalize().ok();
        // A copied build folder still builds and tests the checkout that it was copied from.
        let Some(source) =
            folder("CMAKE_HOME_DIRECTORY").filter(|_| folder("CMAKE_CACHEFILE_DIR") == Some(path.clone()))
        else {
            return Err(Error::input(given, "was configured in another place; delete it, and configure it again"));
        };
        let tool = |key, name| entries.get(key).map(PathBuf::from).filter(|it| it.exists()).unwrap_or(name);
        let has_several = |generator: &&str| generator.contains("Multi-Config");
        let configurations =
            entries.get("CMAKE_GENERATOR").copied().filter(has_several).and(entries.get("CMAKE_CONFIGURATION_TYPES"));
        let configuration = configurations.and_then(|all| all.split(';').min_by_key(|&it| it != "Debug"));
        Ok(Self {
            cmake: tool("CMAKE_COMMAND", "cmake".into()),
            ctest: tool("CMAKE_CTEST_COMMAND", "ctest".into()),
            configuration: configuration.map(str::to_owned),
            path,
            source,
        })
    }

    pub fn build(&self, jobs: usize, notify: &dyn Fn(Notice)) -> Result<()> {
        let mut command = Command::new(&self.cmake);
        command.arg("--build").arg(&self.path).stdin(Stdio::null());
        command.args(self.configuration.iter().flat_map(|name| ["--config", name]));
        if std::env::var_os("CMAKE_BUILD_PARALLEL_LEVEL").is_none() {
            command.args(["--parallel", &jobs.to_string()]);
        }
        // Make says this of every target, even when it has nothing to do.
        let is_noise = |notice: &Notice| matches!(notice, Notice::Output(line) if line.contains("%] Built target "));
        run_build(command, "`cmake --build`", &|notice| {
            if !is_noise(&notice) {
                notify(notice);
            }
        })
    }

    /// The limit that `include(CTest)` gives to tests that have none of their own.
    pub fn default_timeout(&self) -> Option<Duration> {
        let settings = fs::read_to_string(self.path.join("DartConfiguration.tcl")).ok()?;
        settings.lines().find_map(|line| time_limit(line.strip_prefix("TimeOut:")?.trim().parse().ok()?))
    }
}

/// To CTest, zero is no limit.
pub fn time_limit(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero())
}
