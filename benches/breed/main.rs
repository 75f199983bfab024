//! Measures breeding: what it finds, what it costs, and what the oracle adds.
//!
//! `cargo bench --bench breed [-- PART...]`, where a part is `search`, `cost`, `sample` or `oracles`.
//! The first two breed against functions. The others build and run the sample system in `testdata/breed`.

#[cfg(probes)]
mod parts;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    #[cfg(probes)]
    parts::run()?;
    Ok(())
}
