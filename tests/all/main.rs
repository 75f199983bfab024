//! The integration tests, in one binary for link time.

mod common;
