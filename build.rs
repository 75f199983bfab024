//! Builds the probe runtimes and the Cargo shim in `instrument/`, which the library embeds.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() {
    println!("cargo::rerun-if-env-changed=CALLGROVE_WITHOUT_PROBES");
    println!("cargo::rustc-check-cfg=cfg(probes, preloaded, linked)");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let target = variable("TARGET");

    // Cached plans and snapshots are good only for the code that made them.
    let mut hasher = DefaultHasher::new();
    for folder in ["instrument", "src/binary", "src/probe", "src/impact"] {
        println!("cargo::rerun-if-changed={folder}");
        hash_sources(Path::new(folder), &mut hasher).expect("the sources can be read");
    }
    let version = format!("{:x}", hasher.finish());
    println!("cargo::rustc-env=ANALYSIS_VERSION={version}");

    // The variable lets a supported machine check the build that the others get.
    if target != "x86_64-unknown-linux-gnu" || env::var_os("CALLGROVE_WITHOUT_PROBES").is_some() {
        return;
    }
    println!("cargo::rustc-cfg=probes");

    let compile = |source: &str, output: &str, flags: &[&str]| {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args([source, "--edition=2024", "--target", &target, "-Cpanic=abort", "-Cstrip=debuginfo"]).args(flags);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.env("ANALYSIS_VERSION", &version).arg("-o").arg(Path::new(&variable("OUT_DIR")).join(output));
        assert!(rustc.status().expect("rustc starts").success(), "{source} did not build");
    };
    let link = "-Clink-args=-nostartfiles -Wl,-z,defs,-z,initfirst,-z,now";
    compile(
        "instrument/lib.rs",
        "runtime.so",
        &["--crate-type=cdylib", "--cfg=preloaded", "-Copt-level=3", "-Clto", link],
    );
    compile("instrument/cargo_shim.rs", "cargo-shim", &["-Copt-level=1"]);
    let one_object =
        ["--crate-type=staticlib", "--emit=obj", "--cfg=linked", "-Copt-level=3", "-Clto", "-Ccodegen-units=1"];
    compile("instrument/linked.rs", "probes.o", &one_object);
    let archived = Command::new("ar").args(["crsD", "probes.a", "probes.o"]).current_dir(variable("OUT_DIR")).status();
    assert!(archived.expect("ar, which comes with the C compiler, starts").success(), "ar failed");
}

fn hash_sources(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        return fs::read(path).map(|content| hasher.write(&content));
    }
    let entries = fs::read_dir(path)?.map(|entry| entry.map(|entry| entry.path()));
    entries.collect::<io::Result<BTreeSet<_>>>()?.iter().try_for_each(|path| hash_sources(path, hasher))
}
