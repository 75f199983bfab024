//! The program that Cargo starts in place of three others, so that callgrove learns what only Cargo knows.
//!
//! - As a test's *runner*, and as *rustdoc*, it reports the command, folder and environment, and runs nothing.
//! - As *rustc's wrapper* it asks the linker for a map. That changes neither the binary nor Cargo's fingerprints.
//!   For static probes, which have a target folder of their own, it adds their flags too.
//!
//! A shell script would not do: some shells drop variables such as `CARGO_BIN_EXE_my-tool`.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let result = match arguments.first().map(|first| first.to_string_lossy()).as_deref() {
        Some("--report") => report("test", &arguments[1..]),
        Some(flag) if flag.starts_with('-') && has("--test") => report("doctest", &arguments),
        Some(flag) if flag.starts_with('-') => run(env::var_os("CALLGROVE_RUSTDOC"), &arguments),
        _ => compile(arguments),
    };
    result.unwrap_or_else(|error| {
        eprintln!("callgrove's Cargo shim: {error}");
        ExitCode::FAILURE
    })
}

/// Writes a NUL, and then fields that end in NULs: the kind, the folder, and two counted lists.
fn report(kind: &str, arguments: &[OsString]) -> io::Result<ExitCode> {
    let count = |count: usize| OsString::from(count.to_string());
    let variables: Vec<_> = env::vars_os().flat_map(|(name, value)| [name, value]).collect();
    let head = [OsString::new(), kind.into(), env::current_dir()?.into(), count(arguments.len())];
    let fields = [&head, arguments, &[count(variables.len())], &variables].concat();
    let bytes: Vec<_> = fields.iter().flat_map(|field| field.as_encoded_bytes().iter().chain(b"\0")).copied().collect();
    io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()).map(|()| ExitCode::SUCCESS)
}

fn run(program: Option<OsString>, arguments: &[OsString]) -> io::Result<ExitCode> {
    let mut words = program.iter().chain(arguments);
    let status = Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?).args(words).status()?;
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}

fn compile(mut arguments: Vec<OsString>) -> io::Result<ExitCode> {
    let linked = linked_file(&arguments);
    let map = linked.as_ref().map(|linked| linked.with_added_extension("map"));
    if let Some(map) = &map {
        // An empty map says that this linker makes none, so that linking again would not help.
        fs::write(map, "")?;
        if takes_compiler_flags(&arguments) {
            arguments.extend([
                "-Clink-arg=-Xlinker".into(),
                [OsStr::new("-Clink-arg=-Map="), map.as_os_str()].into_iter().collect(),
            ]);
        }
    }
    // Cargo caps the lints of other people's packages, and of no others.
    let is_projects = env::var_os("CARGO_CRATE_NAME").is_some() && values(&arguments, "--cap-lints").next().is_none();
    if let Some(flags) = env::var("CALLGROVE_PROBE_FLAGS").ok().filter(|_| is_projects) {
        arguments.extend(flags.lines().map(Into::into));
    }
    let status = run(env::var_os("CALLGROVE_RUSTC_WRAPPER"), &arguments)?;
    if let (Some(Ok(linked)), Some(map), true) = (linked.map(fs::metadata), map, status == ExitCode::SUCCESS) {
        fs::File::options().append(true).open(map)?.set_modified(linked.modified()?)?;
    }
    Ok(status)
}

/// The values of a flag, which Cargo passes as two words.
fn values<'a>(arguments: &'a [OsString], flag: &'a str) -> impl Iterator<Item = &'a OsStr> {
    arguments.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_os_str())
}

fn codegen_option<'a>(arguments: &'a [OsString], name: &str) -> Option<&'a str> {
    let words = arguments.iter().filter_map(|word| word.to_str());
    words.filter_map(|word| word.trim_start_matches("-C").strip_prefix(name)?.strip_prefix('=')).next_back()
}

/// The program that this call of rustc links, if it is one of the project's.
fn linked_file(arguments: &[OsString]) -> Option<PathBuf> {
    let name = values(arguments, "--crate-name").next()?.to_str()?;
    let is_program = values(arguments, "--crate-type").all(|kind| kind == "bin") && !name.starts_with("build_script_");
    let links =
        arguments.iter().filter_map(|word| word.to_str()?.strip_prefix("--emit=")).any(|kinds| kinds.contains("link"));
    let file = format!("{name}{}", codegen_option(arguments, "extra-filename")?);
    (is_program && links).then_some(PathBuf::from(values(arguments, "--out-dir").next()?).join(file))
}

fn takes_compiler_flags(arguments: &[OsString]) -> bool {
    let is_bare_linker =
        |linker: &str| linker.rsplit(['/', '-']).next().is_some_and(|name| name.starts_with("ld") || name == "lld");
    values(arguments, "--target").all(|target| target.to_string_lossy().contains("linux"))
        && codegen_option(arguments, "linker-flavor").is_none()
        && !codegen_option(arguments, "linker").is_some_and(is_bare_linker)
}
