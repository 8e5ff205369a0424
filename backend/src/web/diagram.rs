//! Lays boxes and arrows out, and draws them as SVG.

use askama::Template;
use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};

use crate::graph::Status;
use crate::report::text::printable;

/// In pixels, for the fonts that the template names.
const LINE_HEIGHT: f64 = 17.0;
const HEADER: f64 = 22.0;
const PADDING: f64 = 12.0;
const MARGIN: f64 = 16.0;
const STEP_WIDTH: f64 = 360.0;
const NAMES_WIDTH: f64 = 256.0;
const END_CHARACTER: f64 = 7.9;
/// In characters and in lines.
const STEP_LINE: usize = 46;
const STEP_LINES: usize = 5;
const NAME_LINE: usize = 32;
const END_LINE: usize = 44;
const END_LINES: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Foothold,
    Target,
    /// A sentence.
    #[default]
    Step,
    Names,
}

#[derive(Default)]
pub struct Shape {
    pub role: Role,
    pub status: Option<Status>,
    pub heading: String,
    /// The id of the element that says more.
    pub anchor: String,
    pub caption: Option<Caption>,
    pub lines: Vec<Line>,
    tooltip: String,
    x: f64,
    y: f64,
}

/// Says what a box stands for, beside the link that expands or folds it.
pub struct Caption {
    pub text: String,
    pub expanded: bool,
    pub toggle: String,
}

pub struct Line {
    text: String,
    link: Option<String>,
}

impl Line {
    pub fn name(name: impl ToString, link: Option<String>) -> Self {
        Self { text: shortened(&name.to_string(), NAME_LINE), link }
    }
}

/// Drops the middle, since ARNs and URLs differ at their ends.
fn shortened(text: &str, most: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= most {
        return characters.into_iter().collect();
    }
    let (head, tail) = (&characters[..most / 3], &characters[characters.len() + most / 3 + 1 - most..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

impl Shape {
    pub fn step(summary: &str) -> Self {
        let tooltip = printable(summary);
        let whole_names = textwrap::Options::new(STEP_LINE).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let mut lines: Vec<String> = textwrap::wrap(&tooltip, whole_names).into_iter().map(String::from).collect();
        if lines.len() > STEP_LINES {
            lines.truncate(STEP_LINES);
            lines[STEP_LINES - 1].push('…');
        }
        Self { lines: lines.into_iter().map(|text| Line { text, link: None }).collect(), tooltip, ..Self::default() }
    }

    pub fn names(tooltip: &str, lines: Vec<Line>) -> Self {
        Self { role: Role::Names, lines, tooltip: printable(tooltip), ..Self::default() }
    }

    /// Footholds or targets.
    pub fn end(role: Role, names: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
        let tooltip = printable(&names.join(", "));
        if names.len() > END_LINES {
            let more = names.split_off(END_LINES - 1).len();
            names.push(format!("and {more} more"));
        }
        let lines = names.iter().map(|name| Line { text: shortened(name, END_LINE), link: None }).collect();
        Self { role, lines, tooltip, ..Self::default() }
    }

    fn width(&self) -> f64 {
        let longest = self.lines.iter().map(|line| textwrap::core::display_width(&line.text)).max().unwrap_or_default();
        match self.role {
            Role::Step => STEP_WIDTH,
            Role::Names => NAMES_WIDTH,
            Role::Foothold | Role::Target => (3.0 * PADDING + END_CHARACTER * longest as f64).round(),
        }
    }

    /// The baseline of one of the lines.
    fn baseline(&self, line: &usize) -> f64 {
        let above = usize::from(self.status.is_some()) + usize::from(self.caption.is_some());
        HEADER + LINE_HEIGHT * (above + line) as f64
    }

    fn height(&self) -> f64 {
        self.baseline(&self.lines.len()) - LINE_HEIGHT + PADDING + 1.0
    }
}

/// Indexes the shapes.
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub status: Status,
}

struct Arrow {
    /// SVG path data.
    outline: String,
    status: Status,
}

/// Its own attributes give it the light theme, so that it stands alone as a file. A page's stylesheet overrules them.
#[derive(Template)]
#[template(path = "diagram.html")]
pub struct Diagram {
    /// It is a file, and so has no links.
    pub alone: bool,
    width: f64,
    height: f64,
    shapes: Vec<Shape>,
    arrows: Vec<Arrow>,
}

/// A status's colour, and the pattern of its lines.
fn pen(status: &Status) -> (&'static str, &'static str) {
    match status {
        Status::Open => ("#b3261e", "none"),
        Status::Possible => ("#8a5300", "6 4"),
        Status::Blocked | Status::None => ("#1b6e3c", "2 3"),
    }
}

impl Diagram {
    pub fn new(mut shapes: Vec<Shape>, links: &[Link], direction: RankDir) -> Self {
        let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
        for (index, shape) in shapes.iter().enumerate() {
            let size = NodeLabel { width: shape.width(), height: shape.height(), ..NodeLabel::default() };
            graph.set_node(index.to_string(), Some(size));
        }
        for link in links {
            graph.set_edge(link.from.to_string(), link.to.to_string(), Some(EdgeLabel::default()), None);
        }
        let across = direction == RankDir::LR;
        let options = LayoutOptions {
            rankdir: direction,
            nodesep: if across { 10.0 } else { 28.0 },
            ranksep: if across { 44.0 } else { 28.0 },
            marginx: MARGIN,
            marginy: MARGIN,
            tie_keep_first: true,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));

        for (index, shape) in shapes.iter_mut().enumerate() {
            let (x, y) = graph.node(&index.to_string()).and_then(|node| node.x.zip(node.y)).unwrap_or_default();
            (shape.x, shape.y) = (x - shape.width() / 2.0, y - shape.height() / 2.0);
        }
        let points = |link: &Link| {
            if across {
                return side_to_side(&shapes[link.from], &shapes[link.to]);
            }
            let edge = graph.edge(&link.from.to_string(), &link.to.to_string(), None);
            edge.iter().flat_map(|edge| &edge.points).map(|point| (point.x, point.y)).collect()
        };
        let corners = shapes.iter().map(|shape| (shape.x + shape.width(), shape.y + shape.height()));
        let far = corners.chain(links.iter().flat_map(points));
        let (width, height) = far.fold((0.0_f64, 0.0_f64), |(width, height), (x, y)| (width.max(x), height.max(y)));
        let arrows = links.iter().map(|link| Arrow { outline: curve(&points(link)), status: link.status }).collect();
        Self { alone: false, width: width + MARGIN, height: height + MARGIN, shapes, arrows }
    }
}

/// In a tree an arrow joins neighbouring columns. Aimed at a box's middle, a steep one would cross the boxes between.
fn side_to_side(from: &Shape, to: &Shape) -> Vec<(f64, f64)> {
    let (start, end) = ((from.x + from.width(), from.y + from.height() / 2.0), (to.x, to.y + to.height() / 2.0));
    let middle = (start.0 + end.0) / 2.0 - 3.0;
    vec![start, (middle, start.1), (middle, end.1), (end.0 - 6.0, end.1), end]
}

/// A smooth line from the first point to the last, drawn towards those between.
fn curve(points: &[(f64, f64)]) -> String {
    let Some(((x, y), rest)) = points.split_first() else { return String::new() };
    let bends = rest.windows(2).enumerate().map(|(index, pair)| {
        let ((bend_x, bend_y), (next_x, next_y)) = (pair[0], pair[1]);
        let share = if index + 2 == rest.len() { 1.0 } else { 0.5 };
        format!(
            " Q{bend_x:.1} {bend_y:.1} {:.1} {:.1}",
            bend_x + (next_x - bend_x) * share,
            bend_y + (next_y - bend_y) * share
        )
    });
    format!("M{x:.1} {y:.1}{}", bends.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_both_of_its_ends() {
        assert_eq!(shortened("cloud:arn:aws:iam::123456789012:role/prüfer", 18), "cloud:…role/prüfer");
        assert_eq!(shortened("node:a", 6), "node:a");
    }
}
