//! Files in and out. Each format confines its dependency and its wire types.

pub(crate) mod blob;
pub mod trees;
