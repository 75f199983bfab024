//! A genetic algorithm for any kind of genome.
//!
//! A [`Problem`] says how genomes cross, mutate and score. An [`Evolution`] holds the population and does the rest.
//!
//! ```
//! use std::{convert::Infallible, ops::ControlFlow};
//! use callgrove::engine::Random;
//! use callgrove::engine::evolution::{Breeding, Ending, Evolution, Individual, Limits, Problem};
//! use rand::{RngExt, SeedableRng};
//!
//! struct SetEveryBit;
//!
//! impl Problem for SetEveryBit {
//!     type Genome = u32;
//!     type Error = Infallible;
//!
//!     fn cross(&mut self, mother: &u32, father: &u32, child: &mut u32, random: &mut Random) {
//!         let mask: u32 = random.random();
//!         *child = mother & mask | father & !mask;
//!     }
//!     fn mutate(&mut self, genome: &mut u32, random: &mut Random) {
//!         *genome ^= 1 << random.random_range(0..32);
//!     }
//!     fn evaluate(
//!         &mut self,
//!         _survivors: &mut [Individual<u32>],
//!         children: &mut [Individual<u32>],
//!     ) -> Result<ControlFlow<()>, Infallible> {
//!         children.iter_mut().for_each(|child| child.fitness = f64::from(child.genome.count_ones()) / 32.0);
//!         Ok(ControlFlow::Continue(()))
//!     }
//! }
//!
//! let mut evolution = Evolution::new(vec![0; 20], Breeding::default(), Random::seed_from_u64(1));
//! let ending = evolution.run(&mut SetEveryBit, &Limits { target_fitness: Some(1.0), ..Limits::default() });
//! assert_eq!((ending, evolution.best().genome), (Ok(Ending::Target), u32::MAX));
//! ```

mod population;
mod selection;
#[cfg(test)]
mod tests;

pub use population::{Ending, Evolution, Individual, Limits, Problem};
pub use selection::{Breeding, Selection, Transform};
