//! Draws a path from top to bottom. A step that combines others can have them folded into it.

use std::collections::BTreeSet;

use super::question::Question;
use crate::analysis::explore::Route;
use crate::attack::Status;
use crate::path::PathStep;
use crate::web::diagram::{Caption, Diagram, Line, Link, Role, Shape};

/// A longer path starts with its combined steps folded.
const SHORT: usize = 7;

/// The steps that serve only to supply one of the step's several needs.
fn parts(steps: &[PathStep], combined: usize) -> BTreeSet<usize> {
    // For each step that is a part, the need that it leads to.
    let mut sides: Vec<Option<usize>> = vec![None; steps.len()];
    for step in (0..combined).rev().filter(|_| steps[combined].needs.len() > 1) {
        let users = (step + 1..steps.len()).filter(|&later| steps[later].needs.contains(&step));
        let served: BTreeSet<_> = users.map(|user| if user == combined { Some(step) } else { sides[user] }).collect();
        sides[step] = served.first().copied().flatten().filter(|_| served.len() == 1);
    }
    (0..combined).filter(|&step| sides[step].is_some()).collect()
}

pub fn draw(question: &Question, route: &Route) -> Diagram {
    let (steps, address) = (&route.steps, &question.address);
    // Steps are drawn last first, so that a folded one is known by the time that it comes up.
    let (mut shapes, mut boxes) = (Vec::new(), vec![None; steps.len()]);
    for (index, step) in steps.iter().enumerate().rev() {
        if boxes[index].is_some() {
            continue;
        }
        let (number, parts) = (index + 1, parts(steps, index));
        let expanded = address.has("expand", number) || (steps.len() <= SHORT && !address.has("fold", number));
        let folded = parts.iter().copied().filter(|_| parts.len() > 1 && !expanded).chain([index]);
        folded.clone().for_each(|part| boxes[part] = Some(shapes.len()));

        let (undone, done) = if expanded { ("expand", "fold") } else { ("fold", "expand") };
        let mut shape = Shape::step(&step.summary);
        shape.status = folded.map(|part| steps[part].status).max();
        shape.heading = format!("{number}. {}", step.technique);
        shape.anchor = format!("step-{number}");
        shape.caption = (parts.len() > 1).then(|| Caption {
            text: format!("Combines {} steps", parts.len()),
            expanded,
            toggle: format!("{}#{}", address.without(undone, number).with(done, number), shape.anchor),
        });
        shapes.push(shape);
    }
    shapes.reverse();
    let boxes: Vec<usize> = boxes.into_iter().flatten().map(|place| shapes.len() - 1 - place).collect();

    let target = shapes.len();
    let mut end = Shape::end(Role::Target, [&route.target]);
    end.lines.extend(route.through.iter().map(|part| Line::name(format!("at {part}"), Line::WIDE, None)));
    shapes.push(end);
    let mut links = BTreeSet::new();
    for &foothold in &route.footholds {
        let users = (0..steps.len()).filter(|&step| route.starts[step].contains(&foothold)).map(|step| boxes[step]);
        links.extend(users.chain(steps.is_empty().then_some(target)).map(|user| (shapes.len(), user)));
        shapes.push(Shape::end(Role::Foothold, [&question.from[foothold]]));
    }
    for (index, step) in steps.iter().enumerate() {
        links.extend(step.needs.iter().map(|&need| (boxes[need], boxes[index])).filter(|(from, to)| from != to));
        links.extend(steps.iter().all(|later| !later.needs.contains(&index)).then_some((boxes[index], target)));
    }
    let link = |(from, to): (usize, usize)| Link { from, to, status: shapes[from].status.unwrap_or(Status::Open) };
    let links: Vec<Link> = links.into_iter().map(link).collect();
    Diagram::of_steps(shapes, &links)
}
