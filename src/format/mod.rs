//! Files in and out. Each format confines its dependency and its wire types.

pub(crate) mod blob;
mod columns;
pub mod faults;
pub mod handover;
pub mod junit;
pub mod matrix;
pub mod order;
pub mod table;
pub(crate) mod text;
pub mod trees;
mod weights;
