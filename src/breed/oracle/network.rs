//! A classifier with one hidden layer, trained by AdaGrad on one example at a time.
//!
//! Its input is sparse, so its first layer is a sum of a few rows, and no matrix is ever multiplied.

use rand::RngExt;

use crate::engine::Random;

const HIDDEN: usize = 32;
const LEARNING_RATE: f32 = 0.1;
/// The slope of a hidden unit below zero, which keeps it from dying.
const LEAK: f32 = 0.05;

type Vector = [f32; HIDDEN];

/// The inputs that are not zero: each one's index and value.
pub type Sparse = [(usize, f32)];

#[derive(Clone, Debug)]
struct Row {
    weights: Vector,
    /// The sum of its squared gradients so far.
    friction: f32,
}

impl Row {
    fn new(spread: f32, random: &mut Random) -> Self {
        Self { weights: std::array::from_fn(|_| random.random_range(-spread..spread)), friction: 1e-3 }
    }

    fn descend(&mut self, scale: f32, direction: &Vector, mean_square: f32) {
        self.friction += scale * scale * mean_square;
        add(&mut self.weights, -LEARNING_RATE * scale / self.friction.sqrt(), direction);
    }
}

fn add(sum: &mut Vector, scale: f32, vector: &Vector) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += scale * value);
}

fn dot(a: &Vector, b: &Vector) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The first hidden unit is always 1, and so gives each class a bias.
#[derive(Clone, Debug)]
pub struct Network {
    inputs: Vec<Row>,
    classes: Vec<Row>,
}

/// The gradient of the loss, as the two vectors and the errors whose outer products make it up.
struct Gradient {
    hidden: Vector,
    class_errors: Vec<f32>,
    hidden_errors: Vector,
}

impl Network {
    pub fn new(inputs: usize, random: &mut Random) -> Self {
        Self { inputs: (0..inputs).map(|_| Row::new(0.05, random)).collect(), classes: Vec::new() }
    }

    pub fn add_class(&mut self, random: &mut Random) {
        self.classes.push(Row::new(0.2, random));
    }

    fn hidden(&self, input: &Sparse) -> Vector {
        let mut sums = [0.0; HIDDEN];
        input.iter().for_each(|&(index, value)| add(&mut sums, value, &self.inputs[index].weights));
        sums[0] = 1.0;
        sums.map(|sum| sum.max(LEAK * sum))
    }

    fn softmax(&self, hidden: &Vector) -> Vec<f32> {
        let mut scores: Vec<_> = self.classes.iter().map(|class| dot(&class.weights, hidden)).collect();
        let best = scores.iter().copied().fold(f32::MIN, f32::max);
        scores.iter_mut().for_each(|score| *score = (*score - best).max(-30.0).exp());
        let total: f32 = scores.iter().sum();
        scores.iter_mut().for_each(|score| *score /= total);
        scores
    }

    /// The chance of each class.
    pub fn predict(&self, input: &Sparse) -> Vec<f32> {
        self.softmax(&self.hidden(input))
    }

    /// Of the cross-entropy.
    fn gradient(&self, input: &Sparse, class: usize) -> Gradient {
        let hidden = self.hidden(input);
        let (mut class_errors, mut hidden_errors) = (self.softmax(&hidden), [0.0; HIDDEN]);
        class_errors[class] -= 1.0;
        self.classes.iter().zip(&class_errors).for_each(|(row, &error)| add(&mut hidden_errors, error, &row.weights));
        hidden_errors.iter_mut().zip(hidden).for_each(|(error, unit)| *error *= if unit > 0.0 { 1.0 } else { LEAK });
        hidden_errors[0] = 0.0;
        Gradient { hidden, class_errors, hidden_errors }
    }

    pub fn train(&mut self, input: &Sparse, class: usize) {
        let Gradient { hidden, class_errors, hidden_errors } = self.gradient(input, class);
        let mean_square = |vector| dot(vector, vector) / HIDDEN as f32;
        let (of_hidden, of_errors) = (mean_square(&hidden), mean_square(&hidden_errors));
        self.classes.iter_mut().zip(class_errors).for_each(|(row, error)| row.descend(error, &hidden, of_hidden));
        input.iter().for_each(|&(index, value)| self.inputs[index].descend(value, &hidden_errors, of_errors));
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() {
        const STEP: f32 = 2e-3;
        let random = &mut Random::seed_from_u64(1);
        let mut row = || Row::new(0.6, random);
        let network = Network { inputs: vec![row(), row(), row()], classes: vec![row(), row(), row()] };
        let (input, class) = ([(0, 0.7), (2, -1.2)], 1);
        let slope = |weight: &dyn Fn(&mut Network) -> &mut f32| {
            let loss = |step| {
                let mut moved = network.clone();
                *weight(&mut moved) += step;
                -moved.predict(&input)[class].ln()
            };
            (loss(STEP) - loss(-STEP)) / (2.0 * STEP)
        };
        let Gradient { hidden, class_errors, hidden_errors } = network.gradient(&input, class);
        assert!(hidden_errors.iter().any(|error| error.abs() > 0.1));
        for unit in 0..HIDDEN {
            for (index, error) in class_errors.iter().enumerate() {
                assert!((slope(&|it| &mut it.classes[index].weights[unit]) - error * hidden[unit]).abs() < 1e-3);
            }
            for (index, value) in input {
                assert!((slope(&|it| &mut it.inputs[index].weights[unit]) - value * hidden_errors[unit]).abs() < 1e-3);
            }
        }
    }
}
