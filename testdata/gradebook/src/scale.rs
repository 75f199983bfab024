use crate::median;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Letter {
    A,
    B,
    C,
    D,
    F,
}

impl Letter {
    pub fn of(grade: f64) -> Self {
        match grade {
            90.0.. => Self::A,
            80.0.. => Self::B,
            70.0.. => Self::C,
            60.0.. => Self::D,
            _ => Self::F,
        }
    }
}

/// Raises every grade by what brings the median up to `target`.
pub fn curve(grades: &[f64], target: f64) -> Vec<f64> {
    let lift = median(grades).map_or(0.0, |middle| (target - middle).max(0.0));
    grades.iter().map(|grade| (grade + lift).min(100.0)).collect()
}
