//! Trees and grids.

use super::axes::Scale;
use super::{FULL, Plot, fit, margin};
use crate::report::wording::{count, number, percent};
use crate::study::analysis::{Dendrogram, TreeNode};

const TOP: f64 = 40.0;
/// The style sheet has shades from `h0` to this.
const DARKEST: f64 = 5.0;

pub fn dendrogram(title: &str, x_name: &str, clusters: &Dendrogram) -> Plot {
    const ROW: f64 = 20.0;
    let (leaves, merges) = (&clusters.leaves, &clusters.merges);
    let bottom = TOP + ROW * leaves.len() as f64;
    let mut plot = Plot::new(title, FULL, bottom + 44.0);
    let left = margin(leaves.iter().map(String::as_str), 300.0);
    let x = Scale::new(0.0, merges[merges.len() - 1].distance * 1.02, (left, FULL - 24.0));
    plot.x_axis(&x, x.ticks(), (bottom, TOP), x_name);
    let (mut places, mut y) = (vec![(0.0, 0.0); leaves.len()], TOP + ROW / 2.0);
    let mut pending = vec![leaves.len() + merges.len() - 1];
    while let Some(cluster) = pending.pop() {
        if let Some(merge) = cluster.checked_sub(leaves.len()) {
            pending.extend(merges[merge].clusters.iter().rev());
        } else {
            plot.label("end", (left - 8.0, y), &fit(&leaves[cluster], 300.0));
            places[cluster] = (left, y);
            y += ROW;
        }
    }
    for merge in merges {
        let ([a, b], joint) = (merge.clusters.map(|cluster| places[cluster]), x.at(merge.distance));
        plot.line("stroke c1", [a, (joint, a.1), (joint, b.1), b]);
        places.push((joint, (a.1 + b.1) / 2.0));
    }
    plot
}

/// The root is on the left. A leaf is darker the better its mean is.
pub fn regression_tree(title: &str, root: &TreeNode, minimize: bool) -> Plot {
    let means = leaf_means(root);
    let mut plot = Plot::new(title, FULL, TOP + TreeDrawing::ROW * means.len() as f64 + 6.0);
    let shade = Scale::around(means, if minimize { (DARKEST, 0.0) } else { (0.0, DARKEST) });
    TreeDrawing { plot: &mut plot, shade, next_leaf: TOP + TreeDrawing::ROW / 2.0 }.node(root, 12.0);
    plot
}

fn leaf_means(node: &TreeNode) -> Vec<f64> {
    if node.children.is_empty() { vec![node.mean] } else { node.children.iter().flat_map(leaf_means).collect() }
}

struct TreeDrawing<'a> {
    plot: &'a mut Plot,
    shade: Scale,
    next_leaf: f64,
}

impl TreeDrawing<'_> {
    const ROW: f64 = 54.0;
    const BOX: (f64, f64) = (224.0, 44.0);
    const GAP: f64 = 40.0;

    /// Draws a node and all below it, and gives the height of its middle.
    fn node(&mut self, node: &TreeNode, x: f64) -> f64 {
        let (width, height) = Self::BOX;
        let next = x + width + Self::GAP;
        let children: Vec<f64> = node.children.iter().map(|child| self.node(child, next)).collect();
        let (y, shade) = if let [first, second] = children[..] {
            ((first + second) / 2.0, None)
        } else {
            self.next_leaf += Self::ROW;
            (self.next_leaf - Self::ROW, Some(self.shade.at(node.mean).round()))
        };
        for child in children {
            let bend = next - Self::GAP / 2.0;
            self.plot.line("axis", [(x + width, y), (bend, y), (bend, child), (next, child)]);
        }
        let class = shade.map_or("node".into(), |shade| format!("node h{shade}"));
        self.plot.rectangle(class, (x, y - height / 2.0), Self::BOX, &node.condition);
        let [strong, plain] = if shade > Some(3.0) { ["strong inverse", "inverse"] } else { ["strong", ""] };
        self.plot.label(strong, (x + 10.0, y - 8.0), &fit(&node.condition, width - 24.0));
        self.plot.label(
            plain,
            (x + 10.0, y + 9.0),
            &format!("mean {}, {}", number(node.mean), count(node.rows, "row")),
        );
        y
    }
}

/// A square grid of shares. Columns are the rows again, by number.
pub fn overlap(title: &str, rows: &[(&str, &[f64])]) -> Plot {
    const ROW: f64 = 22.0;
    let (top, left) = (TOP + 18.0, margin(rows.iter().map(|row| row.0), 340.0) + 22.0);
    let mut plot = Plot::new(title, FULL, top + ROW * rows.len() as f64 + 12.0);
    let width = ((FULL - 16.0 - left) / rows.len() as f64).min(56.0);
    for (row, (name, shares)) in rows.iter().enumerate() {
        let (y, number) = (top + ROW * row as f64, (row + 1).to_string());
        plot.label("end", (left - 30.0, y + ROW / 2.0), &fit(name, 340.0));
        plot.label("muted end", (left - 8.0, y + ROW / 2.0), &number);
        plot.label("muted middle", (left + width * (row as f64 + 0.5), top - 10.0), &number);
        for (column, &share) in shares.iter().enumerate().filter(|&(column, _)| column != row) {
            let (x, shade) = (left + width * column as f64, (share * DARKEST).ceil());
            let tip = format!("{} covers {} of what {name} does", rows[column].0, percent(share));
            plot.rectangle(format!("h{shade}"), (x + 1.0, y + 1.0), (width - 2.0, ROW - 2.0), tip);
            if share > 0.0 {
                let class = if shade > 3.0 { "tiny middle inverse" } else { "tiny middle" };
                plot.label(class, (x + width / 2.0, y + ROW / 2.0), percent(share).trim_end_matches('%'));
            }
        }
    }
    plot
}
