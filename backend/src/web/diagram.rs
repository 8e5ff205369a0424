//! Lays a path out as boxes and arrows, from top to bottom.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};

use crate::graph::{Path, Status};

/// In pixels, for the fonts that the stylesheet gives the diagram.
const STEP_WIDTH: f64 = 360.0;
const LINE_HEIGHT: f64 = 17.0;
const STEP_HEADER: f64 = 40.0;
const END_HEIGHT: f64 = 36.0;
const END_CHARACTER: f64 = 8.0;
const LINE_CHARACTERS: usize = 46;
const MAX_LINES: usize = 5;
const END_CHARACTERS: usize = 64;

pub struct Diagram {
    pub width: f64,
    pub height: f64,
    pub start: Shape,
    /// In the order of the path's steps.
    pub steps: Vec<Shape>,
    pub target: Shape,
    pub arrows: Vec<Arrow>,
}

pub struct Shape {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub lines: Vec<String>,
}

pub struct Arrow {
    /// SVG path data.
    pub outline: String,
    /// That of the step that it comes from.
    pub status: Status,
}

impl Shape {
    fn step(summary: &str) -> Self {
        let whole_names = textwrap::Options::new(LINE_CHARACTERS).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let mut lines: Vec<String> = textwrap::wrap(summary, whole_names).into_iter().map(String::from).collect();
        if lines.len() > MAX_LINES {
            lines.truncate(MAX_LINES);
            lines[MAX_LINES - 1].push('…');
        }
        Self { x: 0.0, y: 0.0, width: STEP_WIDTH, height: STEP_HEADER + LINE_HEIGHT * lines.len() as f64, lines }
    }

    fn end(label: &str) -> Self {
        let mut line: String = label.chars().take(END_CHARACTERS).collect();
        line.extend((line.len() < label.len()).then_some('…'));
        let width = 40.0 + END_CHARACTER * line.chars().count() as f64;
        Self { x: 0.0, y: 0.0, width, height: END_HEIGHT, lines: vec![line] }
    }
}

impl Diagram {
    pub fn new(path: &Path) -> Self {
        let footholds: Vec<String> = path.from.iter().map(ToString::to_string).collect();
        let (start, target) = (path.steps.len(), path.steps.len() + 1);
        let mut shapes: Vec<Shape> = path.steps.iter().map(|step| Shape::step(&step.summary)).collect();
        shapes.extend([Shape::end(&footholds.join(" + ")), Shape::end(&path.to.to_string())]);

        let mut links = Vec::new();
        for (index, step) in path.steps.iter().enumerate() {
            links.extend(step.needs.iter().map(|&need| (need, index)));
            // A step that follows others has the foothold through them.
            links.extend(step.needs.is_empty().then_some((start, index)));
            links.extend((!path.steps.iter().any(|later| later.needs.contains(&index))).then_some((index, target)));
        }
        links.extend(path.steps.is_empty().then_some((start, target)));

        let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
        for (index, shape) in shapes.iter().enumerate() {
            graph.set_node(
                index.to_string(),
                Some(NodeLabel { width: shape.width, height: shape.height, ..NodeLabel::default() }),
            );
        }
        for (from, to) in &links {
            graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
        }
        let options = LayoutOptions {
            nodesep: 28.0,
            ranksep: 34.0,
            marginx: 16.0,
            marginy: 16.0,
            tie_keep_first: true,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));

        for (index, shape) in shapes.iter_mut().enumerate() {
            let (x, y) = graph.node(&index.to_string()).and_then(|node| node.x.zip(node.y)).unwrap_or_default();
            (shape.x, shape.y) = (x - shape.width / 2.0, y - shape.height / 2.0);
        }
        let points = |&(from, to): &(usize, usize)| {
            let edge = graph.edge(&from.to_string(), &to.to_string(), None);
            edge.iter().flat_map(|edge| &edge.points).map(|point| (point.x, point.y)).collect::<Vec<_>>()
        };
        let corners = shapes.iter().map(|shape| (shape.x + shape.width, shape.y + shape.height));
        let far = corners.chain(links.iter().flat_map(points));
        let (width, height) = far.fold((0.0_f64, 0.0_f64), |(width, height), (x, y)| (width.max(x), height.max(y)));
        let arrows = links.iter().map(|link| Arrow {
            outline: curve(&points(link)),
            status: path.steps.get(link.0).map_or(Status::Open, |step| step.status),
        });
        let arrows = arrows.collect();
        let (target, start) = (shapes.remove(target), shapes.remove(start));
        Self { width: width + 16.0, height: height + 16.0, start, steps: shapes, target, arrows }
    }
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
