//! Files of faults, and of their severities.

use std::path::Path;

use super::{matrix, weights};
use crate::matrix::{Faults, Matrix};
use crate::{Error, Result};

/// Reads pairs of a test and a fault that it reveals. A fault that `severities` leaves out has severity 1.
pub fn read(path: &Path, severities: Option<&Path>, suite: &Matrix) -> Result<Faults> {
    let reveals = matrix::read(path, matrix::Format::Pairs, None)?;
    let mut faults = Faults::new(suite, &reveals).map_err(|error| Error::input(path, error))?;
    if let Some(file) = severities {
        let names: Vec<_> = (0..reveals.requirement_count() as u32).map(|fault| faults.name(fault)).collect();
        let given = weights::read(file, "severity", |name| names.iter().any(|it| it == name))?;
        let found: Vec<_> = names.iter().map(|name| given.get(name)).collect();
        if !found.is_empty() && found.iter().all(Option::is_none) {
            return Err(Error::input(file, format!("none of these faults is in {}", path.display())));
        }
        faults.severities_mut().iter_mut().zip(found).for_each(|(severity, given)| *severity = *given.unwrap_or(&1.0));
    }
    Ok(faults)
}
