//! Trees for Graphviz.

use std::io::{self, Write};

use petgraph::dot::{Config, Dot, RankDir};
use petgraph::graph::{DiGraph, NodeIndex};

use super::escape::escape;
use crate::tree::Forest;

struct Label<'a> {
    text: &'a str,
    style: &'static str,
}

impl std::fmt::Display for Label<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        // Graphviz reads HTML entities even in plain labels. petgraph escapes the quotes and backslashes.
        formatter.write_str(&escape(self.text).replace('&', "&amp;"))
    }
}

pub fn write(forest: &Forest, out: &mut dyn Write) -> io::Result<()> {
    let mut graph = DiGraph::<Label, &str>::new();
    for test in &forest.tests {
        let style = if test.doubts.is_empty() { "style = bold" } else { "style = bold xlabel = \"may be incomplete\"" };
        let root = graph.add_node(Label { text: &test.name, style });
        for (_, parent, frame) in test.tree.nodes() {
            let frame = &forest.frames[frame.index()];
            let style = if frame.is_test_code { "style = dashed" } else { "style = rounded" };
            let node = graph.add_node(Label { text: &frame.name, style });
            graph.add_edge(NodeIndex::new(root.index() + parent.index()), node, "");
        }
    }
    let config = [Config::EdgeNoLabel, Config::RankDir(RankDir::LR)];
    let node_style = |_, (_, label): (_, &Label)| format!("shape = box {} ", label.style);
    write!(out, "{}", Dot::with_attr_getters(&graph, &config, &|_, _| String::new(), &node_style))
}
