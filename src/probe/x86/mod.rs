//! Patches one x86-64 function: decides which instructions move to a trampoline, then writes both sides.

mod cramped;
mod emit;
mod gates;
mod patch;

pub use cramped::{Cramped, rescue};
pub use gates::{JUMP, Reach};
pub use patch::{Mapping, Patch, link};

use super::Probes;
use crate::binary::x86::Listing;

/// `padding` is how many unused bytes follow the function. `None` if the probes don't fit.
pub fn patch(listing: &Listing, code: &[u8], padding: usize, probes: &Probes, reach: Reach) -> Option<Patch> {
    emit::write(listing, code, probes, &gates::arrange(listing, padding, probes, reach)?)
}
