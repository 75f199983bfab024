//! Plots as SVG. Colours come from the page's style sheet, by class, so that they follow light and dark.

mod axes;
pub mod charts;
pub mod diagrams;
pub mod results;

use askama::Template;

/// The page's content is this wide, and holds one full plot or two halves.
pub const FULL: f64 = 1040.0;
pub const HALF: f64 = 512.0;
/// The mean width of a character of a label.
const CHARACTER: f64 = 6.8;
/// The style sheet has this many colours for series.
const COLOURS: usize = 10;

#[derive(Template)]
#[template(config = "src/report/askama.toml", path = "plot.html")]
pub struct Plot {
    title: String,
    width: f64,
    height: f64,
    shapes: Vec<Shape>,
    labels: Vec<Label>,
}

struct Shape {
    class: String,
    path: String,
    /// Shown on hover.
    tip: String,
}

struct Label {
    class: &'static str,
    at: Point,
    text: String,
}

type Point = (f64, f64);

impl Plot {
    fn new(title: &str, width: f64, height: f64) -> Self {
        let mut plot =
            Self { title: title.into(), width, height: height.ceil(), shapes: Vec::new(), labels: Vec::new() };
        plot.label("heading", (12.0, 20.0), &fit(title, width - 130.0));
        plot
    }

    fn shape(&mut self, class: impl Into<String>, path: String, tip: impl Into<String>) {
        self.shapes.push(Shape { class: class.into(), path, tip: tip.into() });
    }

    fn line(&mut self, class: impl Into<String>, points: impl IntoIterator<Item = Point>) {
        let steps = points
            .into_iter()
            .enumerate()
            .map(|(index, (x, y))| format!("{}{x:.1} {y:.1}", if index == 0 { 'M' } else { 'L' }));
        self.shape(class, steps.collect(), "");
    }

    fn rectangle(&mut self, class: impl Into<String>, (x, y): Point, (width, height): Point, tip: impl Into<String>) {
        self.shape(class, format!("M{x:.1} {y:.1}h{width:.1}v{height:.1}h{:.1}z", -width), tip);
    }

    /// Points as the round ends of empty lines. Those that share a pixel are drawn once.
    fn dots(&mut self, class: &str, points: impl IntoIterator<Item = Point>, tip: &str) {
        let mut pixels: Vec<_> = points.into_iter().map(|(x, y)| (x.round() as i32, y.round() as i32)).collect();
        pixels.sort_unstable();
        pixels.dedup();
        self.shape(format!("dots {class}"), pixels.iter().map(|(x, y)| format!("M{x} {y}h0")).collect(), tip);
    }

    fn label(&mut self, class: &'static str, at: Point, text: &str) {
        self.labels.push(Label { class, at, text: text.into() });
    }

    /// A key to the series below the heading, in as many rows as it takes. Gives the height that it ends at.
    fn legend(&mut self, names: &[String]) -> f64 {
        let (mut x, mut y) = (12.0, 44.0);
        for (series, name) in names.iter().enumerate() {
            let name = fit(name, 260.0);
            let width = 32.0 + text_width(&name);
            if x + width > self.width {
                (x, y) = (12.0, y + 18.0);
            }
            self.rectangle(format!("solid {}", colour(series)), (x, y - 5.0), (10.0, 10.0), "");
            self.label("", (x + 15.0, y), &name);
            x += width;
        }
        if names.is_empty() { 28.0 } else { y + 10.0 }
    }
}

fn colour(series: usize) -> String {
    format!("c{}", series % COLOURS)
}

fn text_width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER
}

/// The room that the longest of these labels needs, up to a limit.
fn margin<'a>(labels: impl Iterator<Item = &'a str>, limit: f64) -> f64 {
    labels.map(text_width).fold(0.0, f64::max).min(limit) + 24.0
}

/// The text, cut in the middle if it is wider than this. Names differ most at their ends.
fn fit(text: &str, width: f64) -> String {
    let (characters, room) = (Vec::from_iter(text.chars()), ((width / CHARACTER).round() as usize).max(4));
    if characters.len() <= room {
        return text.into();
    }
    let head = room / 3;
    characters[..head].iter().chain(&['…']).chain(&characters[characters.len() - (room - head - 1)..]).collect()
}
