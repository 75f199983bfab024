//! Each operator on an example worked by hand. Tests are written as the digits 1 to 8.

use std::collections::BTreeSet;

use clap::ValueEnum;
use rand::SeedableRng;

use super::*;

fn order(digits: &str) -> Vec<u32> {
    digits.bytes().map(|digit| u32::from(digit - b'1')).collect()
}

fn digits(order: &[u32]) -> String {
    order.iter().map(|test| (test + 1).to_string()).collect()
}

/// The child of 12345678 and `father`, with heads at these places.
fn child(father: &str, heads: &[usize], cross: impl FnOnce(&mut Crosser, &[u32], &[u32], &mut [u32])) -> String {
    let (mut crosser, mut child) = (Crosser::new(8), [0; 8]);
    crosser.coins[0] = heads.iter().map(|place| 1 << place).sum();
    cross(&mut crosser, &order("12345678"), &order(father), &mut child);
    digits(&child)
}

#[test]
fn crossovers() {
    // The cycles are at places {0, 1, 3, 7} and {2, 4, 5, 6}.
    assert_eq!(child("24687531", &[2], Crosser::cycle), "12647538");
    assert_eq!(
        child("24687531", &[], |crosser, a, b, child| crosser.maximal_preservative(a, b, 2..5, child)),
        "34526871"
    );
    assert_eq!(child("24687531", &[], |crosser, a, b, child| crosser.order(a, b, 2..5, child)), "87345126");
    assert_eq!(child("24687531", &[1, 2, 5], Crosser::order_based), "12346578");
    assert_eq!(child("24687531", &[1, 2, 5], Crosser::position_based), "14623578");
    assert_eq!(child("37516824", &[], |crosser, a, b, child| crosser.partially_mapped(a, b, 3..6, child)), "42316875");
}

#[test]
fn voting_keeps_agreement_and_shuffles_the_rest() {
    let vote = |seed| {
        child("12645378", &[], |crosser, a, b, child| crosser.voting(a, b, child, &mut Random::seed_from_u64(seed)))
    };
    assert_eq!(BTreeSet::from_iter((0..30).map(vote)), ["12345678", "12645378"].map(String::from).into());
}

#[test]
fn each_mutation_reaches_exactly_its_neighbours() {
    let neighbours = [
        (Mutation::Em, "1234 1243 1324 1432 2134 3214 4231"),
        (Mutation::Sim, "1234 1243 1324 1432 2134 3214 4321"),
        (Mutation::Ism, "1234 1243 1324 1342 1423 2134 2314 2341 3124 4123"),
        (Mutation::Dm, "1234 1243 1324 1342 1423 2134 2314 2341 3124 3412 4123"),
        (Mutation::Ivm, "1234 1243 1324 1342 1423 1432 2134 2314 2341 3124 3214 3421 4123 4312 4321"),
    ];
    let reached = |kind: Mutation| -> BTreeSet<String> {
        let mut random = Random::seed_from_u64(1);
        let mutant = |_| {
            let mut order = order("1234");
            mutate(kind, &mut order, &mut random);
            digits(&order)
        };
        (0..3000).map(mutant).collect()
    };
    neighbours
        .into_iter()
        .for_each(|(kind, orders)| assert_eq!(Vec::from_iter(reached(kind)).join(" "), orders, "{kind:?}"));
    assert_eq!(reached(Mutation::Sm).len(), 24);
}

#[test]
fn children_are_permutations() {
    let mut random = Random::seed_from_u64(1);
    for length in [2, 3, 21, 64, 130] {
        let (all, mut crosser) = (Vec::from_iter(0..length), Crosser::new(length as usize));
        for &kind in Crossover::value_variants().iter().cycle().take(140) {
            let [mut mother, mut father, mut child] = [(); 3].map(|()| all.clone());
            mother.shuffle(&mut random);
            father.shuffle(&mut random);
            crosser.cross(kind, &mother, &father, &mut child, &mut random);
            child.sort_unstable();
            assert_eq!(child, all, "{kind:?}");
        }
    }
}
