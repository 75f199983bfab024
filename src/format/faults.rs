//! Files of faults, and of their severities.

use std::path::Path;

use super::matrix::pairs;
use super::weights;
use crate::matrix::{Faults, Matrix};
use crate::{Error, Result};

/// Reads pairs of a test and a fault that it reveals. A fault's severity comes from the file of `severities`, or else
/// from a `severity` column, or else is 1. Wherever the file could have meant something else, `guesses` gets a message.
pub fn read(path: &Path, severities: Option<&Path>, suite: &Matrix, guesses: &mut Vec<String>) -> Result<Faults> {
    let tests = suite.index_by_name();
    let (reveals, mut given) = pairs::read_faults(path, |name| tests.contains_key(name), guesses)?;
    let mut faults = Faults::new(suite, &reveals).map_err(|error| Error::input(path, error))?;
    let names: Vec<_> = (0..reveals.requirement_count() as u32).map(|fault| faults.name(fault)).collect();
    if let Some(file) = severities {
        let listed = weights::read(file, "severity", |name| names.iter().any(|it| it == name))?;
        if !names.is_empty() && !names.iter().any(|name| listed.contains_key(name)) {
            return Err(Error::input(file, format!("none of these faults is in {}", path.display())));
        }
        given.extend(listed);
    }
    faults
        .severities_mut()
        .iter_mut()
        .zip(&names)
        .for_each(|(severity, name)| *severity = *given.get(name).unwrap_or(&1.0));
    Ok(faults)
}
