//! Records a project's tests, and prints the size of each one's tree.
//!
//! `cargo run --example record -- testdata/gradebook`

#[cfg(probes)]
fn main() -> callgrove::Result<()> {
    use std::path::PathBuf;

    use callgrove::runner::{Event, Mode, Options, RunOptions, Session};
    use callgrove::store::Store;

    let project = PathBuf::from(std::env::args_os().nth(1).unwrap_or_else(|| ".".into()));
    let listener = |event: Event| {
        if let Event::BuildOutput(line) = event {
            eprintln!("{line}");
        }
    };
    Session::open(&project, &Options::default(), &listener)?.run(Mode::Record, &RunOptions::default())?;

    for test in Store::read(&Store::find(&project), &|| {})?.forest()?.tests {
        println!("{:>5} nodes  {:?}  {}", test.tree.len(), test.outcome, test.name);
    }
    Ok(())
}

#[cfg(not(probes))]
fn main() {
    eprintln!("recording needs x86-64 Linux");
}
