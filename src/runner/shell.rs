//! Shells and sanitizers take in the whole environment as they start, and then use little of it. This finds that part.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use crate::host::{Module, Trace};
use crate::impact::{Access, Environment, is_regular, stamp_of};
use crate::probe::layout::event;

const SANITIZERS_USE: &str = "ASAN_OPTIONS ASAN_ACTIVATION_OPTIONS LSAN_OPTIONS MSAN_OPTIONS TSAN_OPTIONS UBSAN_OPTIONS
    HWASAN_OPTIONS SANITIZER_OPTIONS ASAN_SYMBOLIZER_PATH LSAN_SYMBOLIZER_PATH MSAN_SYMBOLIZER_PATH TSAN_SYMBOLIZER_PATH
    UBSAN_SYMBOLIZER_PATH";
const SHELLS_USE: &str = "PATH CDPATH";
const BASH_USES: &str =
    "BASH_ENV BASHOPTS SHELLOPTS POSIXLY_CORRECT POSIX_PEDANTIC BASH_COMPAT BASH_XTRACEFD EXECIGNORE
    FUNCNEST GLOBIGNORE GLOBSORT OPTERR PS4 TIMEFORMAT TMOUT TMPDIR TZ LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE
    LC_MESSAGES LC_NUMERIC LC_TIME TEXTDOMAIN TEXTDOMAINDIR";

/// Replaces a sanitizer's read of `/proc/self/environ`, which comes before any code of the project's, by its options.
pub fn narrow_sanitizers(trace: &mut Trace) {
    let has_sanitizer = |id| trace.modules.iter().any(|it| it.module.id == id && it.module.facts.has_sanitizer);
    let (mut starting, mut is_narrowed) = (HashSet::new(), false);
    trace.accesses.retain(|access| {
        starting.extend((access.kind == event::LOADED && has_sanitizer(access.module)).then_some(access.process));
        let is_read = access.kind == event::READ && !access.in_project && access.text == b"/proc/self/environ";
        let is_sanitizers = is_read && starting.remove(&access.process);
        is_narrowed |= is_sanitizers;
        !is_sanitizers
    });
    let options = SANITIZERS_USE.split_whitespace().filter(|_| is_narrowed);
    trace.accesses.extend(options.map(|name| Access::new(event::VARIABLE, name)));
}

/// By module, the variables that each shell may have used. A shell that may have used any is left out.
pub fn variables_by_shell(trace: &Trace, environment: &Environment) -> HashMap<u32, BTreeSet<String>> {
    let modules = trace.modules.iter().map(|loaded| &loaded.module).filter(|it| it.facts.project_functions == 0);
    let variables = |module: &Arc<Module>| match module.binary.path.file_name()?.to_str()? {
        "dash" => Some((module.id, used_by(&trace.accesses, module.id, false)?)),
        "bash" if !gives_bash_code(environment, &trace.accesses) => {
            Some((module.id, used_by(&trace.accesses, module.id, true)?))
        }
        _ => None,
    };
    modules.filter_map(variables).collect()
}

/// Bash also runs what the environment holds or names, and a script that the kernel refused for lack of a `#!`.
fn gives_bash_code(environment: &Environment, accesses: &[Access]) -> bool {
    let mut tried = HashMap::new();
    let was_refused = |access: &Access| {
        tried.extend((access.kind == event::EXEC).then(|| (access.process, is_regular(access.file))));
        access.kind == event::EXEC_FAILED && tried.get(&access.process) == Some(&true)
    };
    environment.keys().any(|name| name == "BASH_ENV" || name.as_encoded_bytes().starts_with(b"BASH_FUNC_"))
        || accesses.iter().any(was_refused)
}

fn used_by(accesses: &[Access], shell: u32, is_bash: bool) -> Option<BTreeSet<String>> {
    let own = SHELLS_USE.split_whitespace().chain(BASH_USES.split_whitespace().filter(|_| is_bash));
    let mut names: BTreeSet<_> = own.map(str::to_owned).collect();
    for (at, loaded) in accesses.iter().enumerate().filter(|(_, it)| it.kind == event::LOADED && it.module == shell) {
        let mut later = accesses[at..].iter().filter(|it| it.process == loaded.process);
        let arguments = &later.find(|it| it.kind == event::STARTED)?.text;
        let text = match source(arguments.strip_suffix(b"\0")?.split(|&byte| byte == 0))? {
            Source::Text(text) => text.to_vec(),
            Source::File(name) => {
                let name = Path::new(OsStr::from_bytes(name)).file_name()?;
                let is_script = |it: &&Access| it.kind == event::READ && it.path().file_name() == Some(name);
                let read = later.find(is_script).filter(|it| is_regular(it.file) && !it.path().starts_with("/dev"))?;
                fs::read(read.path()).ok().filter(|_| stamp_of(fs::metadata(read.path())) == read.file)?
            }
        };
        names.extend(named_in(&text)?);
    }
    Some(names)
}

#[derive(Debug, PartialEq)]
enum Source<'a> {
    Text(&'a [u8]),
    File(&'a [u8]),
}

/// Where a shell with these arguments takes its commands from. `None` for its input, or if it may read start-up files.
fn source<'a>(mut arguments: impl Iterator<Item = &'a [u8]>) -> Option<Source<'a>> {
    arguments.next().filter(|name| !name.starts_with(b"-"))?;
    let mut is_text = false;
    let first = loop {
        match arguments.next()? {
            b"--" => break arguments.next()?,
            [b'-' | b'+', flags @ ..] if !flags.is_empty() && flags.iter().all(|flag| b"ceufxvCo".contains(flag)) => {
                is_text |= flags.contains(&b'c');
                flags.iter().filter(|&&flag| flag == b'o').try_for_each(|_| arguments.next().map(drop))?;
            }
            [b'-' | b'+', ..] => return None,
            word => break word,
        }
    };
    Some(if is_text { Source::Text(first) } else { Source::File(first) })
}

/// The variables that a script names. `None` if it may reach others. Quoting is not followed, which only adds doubt.
///
/// Plain words are not taken for names: a command line may hold a variable's value, which no store may.
fn named_in(script: &[u8]) -> Option<BTreeSet<String>> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let doubt = r"(?x) \b(eval|alias|declare|typeset|compgen|let|enable|BASH_ENV|BASH_FUNC_\w*)\b | \$\{! | @P\}
            | (^|[;&|({`!)]|\b(then|else|elif|do|if|while|until|command|builtin|time|exec)[\ \t]|=\S*[\ \t])[\ \t]*(\.|source)[\ \t]
            | \b(set|export|readonly|local)([\ \t]+(-p|--))*[\ \t]*($|[;&|)}`<>\#]|[0-9]>)
            | \b(export|readonly|local)[\ \t]+-[a-zA-Z]*[pni] | (\btrap|[\ \t]-v)[\ \t]+\$";
        // Arithmetic, subscripts and tests take names without a dollar.
        let uses = r"(?x) \$\w+ | \$\{[^}]*\} | \(\((?s:.)*?\)\) | \[\[(?s:.)*?\]\] | \$\[[^\]]*\] | \w+\+= | \w\[[^\]]*\]\+?=
            | (\[|\btest)[\ \t!]+-v[\ \t]+\w+";
        [doubt, uses, r"[A-Za-z_]\w*", r"\bcd\b|~"].map(|it| Regex::new(&format!("(?m-u){it}")).expect("it is valid"))
    });
    let [doubt, uses, word, goes_home] = &*PATTERNS;
    let mut text = Vec::with_capacity(script.len());
    for line in script.split_inclusive(|&byte| byte == b'\n') {
        // In a here-document such a line is no comment, so its variables still count.
        let is_comment = line.trim_ascii_start().starts_with(b"#") && !line.iter().any(|byte| b"$`\"'".contains(byte));
        text.extend(if is_comment { b"\n" } else { line.strip_suffix(b"\\\n").unwrap_or(line) });
    }
    let unquoted: Vec<_> = text.iter().copied().filter(|byte| !b"\"'\\".contains(byte)).collect();
    if doubt.is_match(&unquoted) {
        return None;
    }
    let words = |text| word.find_iter(text).map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
    let mut names: BTreeSet<_> = uses.find_iter(&text).flat_map(|it| words(it.as_bytes())).collect();
    names.extend(["HOME", "OLDPWD"].into_iter().filter(|_| goes_home.is_match(&unquoted)).map(str::to_owned));
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(script: &str) -> Option<String> {
        named_in(script.as_bytes()).map(|names| Vec::from_iter(names).join(" "))
    }

    #[test]
    fn a_script_uses_the_variables_that_it_names() {
        let script =
            "#!/bin/sh\n# eval nothing\nset -eu\nexport A=$B\"c\"\nfind . -name x\nexec ./x ${D:-$E} $((F + 1)) \"$@\"";
        assert_eq!(names(script).unwrap(), "B D E F");
        assert_eq!(names("cd; G+=1 tool hunter2").unwrap(), "G HOME OLDPWD");
    }

    #[test]
    fn a_script_that_may_reach_any_variable_is_not_narrowed() {
        let scripts =
            ["eval $x", "e'va'l x", ". ./lib", "true && source x", "A=1 . x", "echo ${!x}", "set | wc", "set"];
        for script in
            scripts.into_iter().chain(["export -p", "x=$(export)", "local -n r=$1", "[ -v \"$1\" ]", "se\\\nt"])
        {
            assert_eq!(names(script), None, "{script}");
        }
    }

    #[test]
    fn commands_come_from_a_text_or_a_file() {
        let of = |line: &'static str| source(line.split(' ').map(str::as_bytes));
        assert_eq!(of("sh -c -- ls"), Some(Source::Text(b"ls")));
        assert_eq!(of("bash -eo pipefail run.sh -c"), Some(Source::File(b"run.sh")));
        assert!(["sh", "sh -s x", "bash -lc ls", "-sh -c ls", "bash --login x"].into_iter().all(|it| of(it).is_none()));
    }
}
