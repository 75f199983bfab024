//! What holds for every command: help, completions, manual pages, colour, and the limit on input.

use crate::common::Sandbox;

#[test]
fn every_command_has_examples_a_completion_and_a_page() {
    let sandbox = Sandbox::new();
    let (help, script) = (sandbox.text(&["--help"]), sandbox.text(&["completions", "bash"]));
    sandbox.text(&["man", "-o", "pages"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|it| !["", "help"].contains(it))
        .collect();
    assert!(commands.len() >= 12, "{commands:?}");
    for command in commands.into_iter().filter(|&command| cfg!(probes) || command != "record") {
        assert!(sandbox.text(&[command, "--help"]).contains(&format!("callgrove {command}")), "{command}");
        assert!(sandbox.text(&[command, "--help"]).contains("Example"), "{command}");
        assert!(script.contains(&format!("callgrove,{command})")), "{command}");
        let page = sandbox.read(&format!("pages/callgrove-{command}.1"));
        assert!(page.contains(r"[\-\-seed <N>]") && page.contains(".SH EXAMPLES"), "{page}");
    }
}

#[test]
fn no_color_wins_and_cargo_finds_the_subcommand() {
    let sandbox = Sandbox::new();
    let is_coloured = |variables: &[&str]| {
        let mut command = sandbox.program(env!("CARGO_BIN_EXE_cargo-callgrove"));
        command.args(["callgrove", "tree"]).env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        output.stderr.contains(&0x1b)
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let sandbox = Sandbox::new();
    for name in ["huge.csv", "huge.json", "huge.xml", "huge.cgt"] {
        std::fs::File::create(sandbox.path(name)).unwrap().set_len(20 << 30).unwrap();
        assert!(sandbox.refusal(&["prioritize", name]).contains(&format!("{name}: is larger than the limit")));
    }
}
