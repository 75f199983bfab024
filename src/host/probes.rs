//! The two kinds of probe, and the flags that compile the static kind in.

use serde::Serialize;

use super::Cache;
use crate::Result;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probes.a"));
const NAME: &str = concat!("callgrove_probes_", env!("ANALYSIS_VERSION"));

/// How probes get into a test's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Probes {
    /// Patched in as the ordinary binary is loaded
    #[default]
    Dynamic,
    /// Compiled in, for static binaries and where patching is forbidden; they give trees, and skip no test
    Static,
}

/// What a build needs for [`Probes::Static`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct StaticFlags {
    /// For gcc or clang, on each of the project's C and C++ files.
    pub compiler: Vec<String>,
    /// For linking each program. Shared libraries use their program's probes.
    pub linker: Vec<String>,
    /// For each of the project's crates.
    pub rustc: Vec<String>,
}

impl StaticFlags {
    /// Also writes the runtime's library, which the flags name, to the user's cache.
    pub fn new() -> Result<Self> {
        Self::in_cache(&Cache::open()?)
    }

    pub(crate) fn in_cache(cache: &Cache) -> Result<Self> {
        let file = format!("lib{NAME}.a");
        if cache.get(&file).is_none() {
            cache.put(&file, &[LIBRARY])?;
        }
        let list =
            |fixed: &str, own: &[String]| fixed.split_whitespace().map(str::to_owned).chain(own.to_vec()).collect();
        Ok(Self {
            compiler: list("-g -finstrument-functions -fno-omit-frame-pointer -fno-optimize-sibling-calls", &[]),
            linker: list(
                "-Wl,-u,__cyg_profile_func_enter,--export-dynamic-symbol=__cyg_profile_func_enter,--export-dynamic-symbol=__cyg_profile_func_exit
                 -Wl,--wrap=longjmp,--wrap=_longjmp,--wrap=siglongjmp,--wrap=__longjmp_chk,--wrap=__cxa_begin_catch,--wrap=dlclose
                 -Wl,-u,longjmp,-u,__longjmp_chk,-u,dlclose",
                &[cache.path(&file).display().to_string()],
            ),
            // The second pass passes over functions that make no call, so the first gives each one.
            rustc: list(
                "-Cforce-frame-pointers=yes -Cpasses=sancov-module -Cpasses=tsan -Cllvm-args=-sanitizer-coverage-level=1
                 -Cllvm-args=-sanitizer-coverage-trace-pc-guard -Cllvm-args=-tsan-instrument-memory-accesses=0
                 -Cllvm-args=-tsan-instrument-atomics=0 -Cllvm-args=-tsan-instrument-memintrinsics=0",
                &[format!("-Lnative={}", cache.path("").display()), format!("-lstatic={NAME}")],
            ),
        })
    }
}
