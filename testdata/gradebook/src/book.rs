use std::collections::BTreeMap;

use crate::mean;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Homework,
    Quiz,
    Exam,
}

impl Kind {
    fn weight(self) -> f64 {
        match self {
            Self::Homework => 0.3,
            Self::Quiz => 0.2,
            Self::Exam => 0.5,
        }
    }
}

#[derive(Default)]
pub struct Student {
    scores: Vec<(Kind, f64)>,
}

impl Student {
    /// The lowest of three or more quizzes does not count.
    fn average(&self, kind: Kind) -> Option<f64> {
        let mut scores: Vec<_> = self.scores.iter().filter(|score| score.0 == kind).map(|score| score.1).collect();
        if kind == Kind::Quiz && scores.len() >= 3 {
            drop_lowest(&mut scores);
        }
        mean(&scores)
    }

    /// Kinds of work with no score yet are left out of the weighting.
    pub fn grade(&self) -> Option<f64> {
        let (mut total, mut weight) = (0.0, 0.0);
        for kind in [Kind::Homework, Kind::Quiz, Kind::Exam] {
            if let Some(average) = self.average(kind) {
                total += average * kind.weight();
                weight += kind.weight();
            }
        }
        (weight > 0.0).then(|| total / weight)
    }
}

fn drop_lowest(scores: &mut Vec<f64>) {
    scores.sort_by(|a, b| b.total_cmp(a));
    scores.pop();
}

#[derive(Default)]
pub struct Book {
    pub students: BTreeMap<u32, Student>,
}

impl Book {
    pub fn add(&mut self, student: u32, kind: Kind, score: f64) {
        assert!((0.0..=100.0).contains(&score), "a score is from 0 to 100");
        self.students.entry(student).or_default().scores.push((kind, score));
    }

    pub fn grades(&self) -> Vec<f64> {
        self.students.values().filter_map(Student::grade).collect()
    }
}
