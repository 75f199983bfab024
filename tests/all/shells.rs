//! Which variables a test depends on when a shell or a sanitizer takes in all of them.

use crate::project::{Project, sorted};

fn with(project: &Project, command: &str, variable: &str, field: &str) -> String {
    let output = project.command(&[command, "--json"]).env("API_TOKEN", "s3cret").env(variable, "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    sorted(&serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()[field])
}

#[test]
fn a_shell_depends_on_the_variables_that_its_commands_name() {
    let source = r#"int main(int argc, char **argv) { return IS(system) ? system("test \"$THIRD\" != 2") : 0; }"#;
    let project = Project::native("cc", source, "system");
    project.write("wrap.sh", "#!/usr/bin/env bash\nset -e\n[[ $SECOND != 2 ]]\nexec ./main x\n");
    let tests = [
        ("text", "'./main x ${FIRST:-}'"),
        ("script", "['/usr/bin/env', 'bash', 'wrap.sh']"),
        ("doubtful", "'eval ./main x'"),
        ("child", "'./main x && env >/dev/null'"),
    ];
    for (name, command) in tests {
        project.append("callgrove.toml", &format!("[[test]]\nname = '{name}'\ncommand = {command}\n"));
    }
    with(&project, "record", "UNUSED", "tests");
    for (variable, expected) in [("OTHER", ""), ("FIRST", " text"), ("SECOND", " script"), ("THIRD", " system")] {
        assert_eq!(with(&project, "select", variable, "selected"), format!("child doubtful{expected}"), "{variable}");
    }
}

#[test]
fn a_sanitizer_depends_on_its_options() {
    let source = r#"int main(int argc, char **argv) { return IS(reads) && fclose(fopen("/proc/self/environ", "r")); }"#;
    let clang = ["clang -fsanitize=address"].into_iter().filter(|_| cfg!(feature = "system-tests"));
    for compiler in clang.chain(["cc -fsanitize=address"]) {
        let project = Project::native(compiler, source, "plain reads");
        with(&project, "record", "UNUSED", "tests");
        assert_eq!(with(&project, "select", "OTHER", "selected"), "reads", "{compiler}");
        assert_eq!(with(&project, "select", "ASAN_OPTIONS", "selected"), "plain reads", "{compiler}");
    }
}
