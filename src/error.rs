//! The library's one error type.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done. A test that fails is an outcome, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or program could not be read, written or started.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or program.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file's content is wrong.
    #[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    Input {
        /// The file.
        path: PathBuf,
        /// The line, from 1, where there is one.
        line: Option<u64>,
        /// What is wrong, and what to do about it.
        message: String,
    },
    /// The request cannot be met as it was made.
    #[error("{0}")]
    Usage(String),
    /// The project did not build.
    #[error("{0}")]
    Build(String),
}

impl Error {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn io(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.as_ref().to_owned(), cause }
    }

    /// A fault in a file as a whole.
    pub fn input(path: impl AsRef<Path>, message: impl Display) -> Self {
        Self::Input { path: path.as_ref().to_owned(), line: None, message: message.to_string() }
    }

    /// A fault on one line of a file.
    pub fn input_at(path: impl AsRef<Path>, line: u64, message: impl Display) -> Self {
        Self::Input { path: path.as_ref().to_owned(), line: Some(line), message: message.to_string() }
    }
}
