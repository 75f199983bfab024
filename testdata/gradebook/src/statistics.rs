pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len().checked_sub(1)? as f64 * share).round() as usize).copied()
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

fn resample(values: &[f64], state: &mut u64) -> Vec<f64> {
    let mut draw = || {
        *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        values[(*state >> 33) as usize % values.len()]
    };
    values.iter().map(|_| draw()).collect()
}

/// A 95% bootstrap interval for the mean.
pub fn confidence_interval(values: &[f64], rounds: usize) -> Option<(f64, f64)> {
    let mut state = 1;
    let means: Vec<_> = (0..rounds).filter_map(|_| mean(&resample(values, &mut state))).collect();
    quantile(&means, 0.025).zip(quantile(&means, 0.975))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_class_has_a_narrow_interval() {
        let grades: Vec<_> = (0..2000).map(|student| f64::from(student % 101)).collect();
        let (low, high) = confidence_interval(&grades, 2000).unwrap();
        assert!(low < 50.0 && 50.0 < high && high - low < 4.0);
    }

    #[test]
    fn equal_grades_have_no_spread() {
        assert_eq!(confidence_interval(&[70.0; 4], 10), Some((70.0, 70.0)));
    }

    #[test]
    fn no_grades_have_no_middle() {
        assert_eq!((mean(&[]), median(&[])), (None, None));
    }
}
