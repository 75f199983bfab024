//! The rules that build a cover one choice at a time. Reduction runs one once; prioritization runs it again and again.

pub mod greedy;
pub mod lazy;
