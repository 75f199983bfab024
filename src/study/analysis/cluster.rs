//! Which settings behave alike.
//!
//! A factorial design makes its columns independent, so clustering the columns would show only the design. Each
//! value is instead placed by the distribution of its results, and values are joined by average linkage.

use serde::Serialize;

use super::Dataset;

const LEAF_LIMIT: usize = 80;
/// A distribution is summed up by the middles of this many equal slices.
const SLICES: usize = 10;

#[derive(Debug, Serialize)]
pub(crate) struct Dendrogram {
    pub leaves: Vec<String>,
    /// Merge `i` makes cluster `leaves.len() + i`, as in SciPy's linkage matrix.
    pub merges: Vec<Merge>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Merge {
    pub clusters: [usize; 2],
    /// The root mean square difference of the quantiles, in the response's unit.
    pub distance: f64,
}

pub fn values(data: &Dataset) -> Result<Dendrogram, String> {
    let (mut leaves, mut profiles) = (Vec::new(), Vec::new());
    let settings = data.factors.iter().filter(|factor| factor.varies() && !data.is_given(factor));
    for factor in settings.filter_map(|factor| factor.listable().ok()) {
        for (level, group) in factor.levels.iter().zip(factor.groups(&data.response)) {
            leaves.push(format!("{} = {level}", factor.name));
            profiles.push(std::array::from_fn::<_, SLICES, _>(|slice| {
                group.quantile((slice as f64 + 0.5) / SLICES as f64)
            }));
        }
    }
    if !(3..=LEAF_LIMIT).contains(&leaves.len()) {
        return Err(format!("the settings have {} values between them, and it takes 3 to {LEAF_LIMIT}", leaves.len()));
    }
    let mut distances = Vec::new();
    for (index, a) in profiles.iter().enumerate() {
        let squares = |b: &[f64; SLICES]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        distances.extend(profiles[index + 1..].iter().map(|b| (squares(b) / SLICES as f64).sqrt()));
    }
    if distances.iter().all(|&distance| distance == 0.0) {
        return Err("every value gives the same results".into());
    }
    let linkage = kodama::linkage(&mut distances, leaves.len(), kodama::Method::Average);
    let merges = linkage
        .steps()
        .iter()
        .map(|step| Merge { clusters: [step.cluster1, step.cluster2], distance: step.dissimilarity });
    Ok(Dendrogram { leaves, merges: merges.collect() })
}
