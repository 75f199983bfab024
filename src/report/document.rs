//! What a report says, apart from whether it is shown as a page or as text.

use std::fmt::Display;
use std::io::{self, Write};

use askama::Template;

use super::explorer::Explorer;
use super::plot::Plot;

/// Text shows a plot as nothing, and wraps its paragraphs here.
const TEXT_WIDTH: usize = 100;

#[derive(Template)]
#[template(config = "src/report/askama.toml", path = "page.html")]
pub struct Document<'a> {
    pub title: String,
    pub subtitle: String,
    pub answers: Vec<Answer>,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
    /// The data of the section that holds [`Block::Explorer`].
    pub explorer: Option<Explorer<'a>>,
}

/// A headline figure, and the section that backs it.
pub struct Answer {
    pub question: &'static str,
    pub figure: String,
    pub detail: String,
    pub section: &'static str,
}

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Text(String),
    /// How to read a plot. Text leaves it out, as it does the plot.
    Caption(String),
    Table(Table),
    Plots(Vec<Plot>),
    /// Plots that are hidden until their title is opened.
    Folded(String, Vec<Plot>),
    Explorer,
}

pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// The rows that are shown at first.
    pub shown: usize,
}

pub struct Cell {
    pub text: String,
    pub kind: CellKind,
}

pub enum CellKind {
    Words,
    Name,
    Number,
    /// A number, with a bar of this share of the full length.
    Bar(f64),
    /// The name of the test with this index, which leads to its tree.
    Test(usize),
}

impl CellKind {
    pub fn with(self, text: impl Display) -> Cell {
        Cell { text: text.to_string(), kind: self }
    }
}

impl Table {
    pub fn block(columns: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>, shown: usize) -> Block {
        Block::Table(Self {
            columns: columns.iter().map(|&name| name.into()).collect(),
            rows: rows.into_iter().collect(),
            shown,
        })
    }

    fn is_numeric(&self, column: &usize) -> bool {
        self.rows.iter().any(|row| matches!(row[*column].kind, CellKind::Number | CellKind::Bar(_)))
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let body = self.rows.iter().take(self.shown).map(|row| row.iter().map(|cell| printable(&cell.text)).collect());
        let lines: Vec<Vec<String>> =
            [self.columns.iter().map(|name| printable(name)).collect()].into_iter().chain(body).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let layout: Vec<_> = (0..self.columns.len()).map(|column| (width(column), self.is_numeric(&column))).collect();
        for line in &lines {
            let pad = |(text, &(width, is_numeric)): (&String, &(usize, bool))| {
                let gap = " ".repeat(width - text.chars().count());
                if is_numeric { format!("  {gap}{text}") } else { format!("  {text}{gap}") }
            };
            writeln!(out, "{}", String::from_iter(line.iter().zip(&layout).map(pad)).trim_end())?;
        }
        if self.rows.len() > self.shown {
            writeln!(out, "  and {} more, in the page and the JSON", self.rows.len() - self.shown)?;
        }
        Ok(())
    }
}

impl Document<'_> {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        paragraph(&format!("{}: {}", self.title, self.subtitle), out)?;
        self.warnings.iter().try_for_each(|warning| paragraph(warning, out))?;
        for section in &self.sections {
            if section.blocks.iter().any(|block| matches!(block, Block::Text(_) | Block::Table(_))) {
                writeln!(out, "\n{}\n{}", section.title, "─".repeat(section.title.chars().count()))?;
            }
            for block in &section.blocks {
                match block {
                    Block::Text(text) => paragraph(text, out)?,
                    Block::Table(table) => table.write_text(out)?,
                    Block::Caption(_) | Block::Plots(_) | Block::Folded(..) | Block::Explorer => {}
                }
            }
        }
        Ok(())
    }
}

fn paragraph(text: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut line = String::new();
    for word in printable(text).split(' ') {
        if !line.is_empty() && line.chars().count() + word.chars().count() > TEXT_WIDTH {
            writeln!(out, "{}", std::mem::take(&mut line).trim_end())?;
        }
        line.extend([word, " "]);
    }
    writeln!(out, "{}", line.trim_end())
}

fn printable(text: &str) -> String {
    crate::format::trees::escape(text).into_owned()
}
