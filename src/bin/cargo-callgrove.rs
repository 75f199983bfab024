//! Makes `cargo callgrove` work, by handing over to the `callgrove` installed beside it.

use std::env;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    // Cargo passes the subcommand's name first.
    let mut arguments = env::args_os().skip(1).peekable();
    arguments.next_if(|word| word == "callgrove");
    let status = env::current_exe().and_then(|this| {
        let mut command = Command::new(this.with_file_name("callgrove"));
        command.args(arguments);
        #[cfg(unix)]
        return Err::<std::process::ExitStatus, _>(std::os::unix::process::CommandExt::exec(&mut command));
        #[cfg(not(unix))]
        command.status()
    });
    match status {
        Ok(status) => ExitCode::from(status.code().unwrap_or(2) as u8),
        Err(error) => {
            eprintln!("error: cannot start callgrove, which should be installed beside this program: {error}");
            ExitCode::from(2)
        }
    }
}
