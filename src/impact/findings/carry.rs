//! Takes what is known of the old binary's functions over to the new one's.

use rustc_hash::FxHashMap;

use super::{Findings, Question};
use crate::impact::Marks;
use crate::impact::compare::Comparison;
use crate::store::frame_key;

impl Findings<'_> {
    /// The test's marks in the new binary. For an affected test they are only what could be matched.
    pub fn carry(&self, question: &Question) -> (Marks, Option<Marks>) {
        let Comparison { old, new, pairs, partners, .. } = &self.comparison;
        let (mut marks, mut without_edges) = (Vec::new(), Vec::new());
        for &function in self.ran(question) {
            for &pair in &partners[function as usize] {
                let partner = self.function_of(pair)[1];
                let (before, after) =
                    (&old.index.functions[function as usize].edge_marks, &new.index.functions[partner].edge_marks);
                marks.push(partner as u32);
                if question.trace.has_edges_of(function)
                    && pairs[pair].difference.is_none()
                    && before.len() == after.len()
                {
                    marks.extend(
                        question
                            .trace
                            .marks
                            .within(before.clone())
                            .iter()
                            .map(|mark| mark - before.start + after.start),
                    );
                } else if let Some(walked) = self.walked(question, function, pair) {
                    marks.extend(walked.marks.iter().map(|mark| after.start + mark));
                } else {
                    without_edges.push(partner as u32);
                }
            }
        }
        (
            marks.into_iter().collect(),
            question.trace.without_edges.as_ref().map(|_| without_edges.into_iter().collect()),
        )
    }

    /// Each old project function with each of its partners, and whether the two differ or lead to a difference.
    pub fn functions(&self) -> impl Iterator<Item = ([usize; 2], bool)> + '_ {
        self.comparison.partners.iter().flatten().map(|&pair| (self.function_of(pair), self.taints[0].reaches(pair)))
    }

    /// The key of each old frame that no function kept, and the key that its function has now.
    pub fn renames(&self) -> FxHashMap<u64, u64> {
        let Comparison { old, new, .. } = &self.comparison;
        let frames = self.functions().map(|([was, is], _)| (&old.frames[was], &new.frames[is]));
        let (kept, renamed): (Vec<_>, Vec<_>) =
            frames.partition(|(was, is)| (&was.name, was.is_test_code) == (&is.name, is.is_test_code));
        let mut renames: FxHashMap<_, _> =
            renamed.into_iter().map(|(was, is)| (frame_key(was), frame_key(is))).collect();
        if !renames.is_empty() {
            kept.into_iter().for_each(|(was, _)| _ = renames.remove(&frame_key(was)));
        }
        renames
    }
}
