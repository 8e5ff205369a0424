//! What the page of every thing begins with.

use crate::analysis::explore::{Entity, Limits};
use crate::analysis::{Analysis, FootholdKind, Row};
use crate::attack::Status;
use crate::web::error::WebError;

/// What a thing is, and how far it gets.
pub struct Heading<'a> {
    pub entity: Entity,
    pub status: Status,
    /// A set has no row of the exposure, and so neither of these.
    pub cause: Option<&'a str>,
    pub standing: Option<FootholdKind>,
    pub techniques: Vec<&'static str>,
}

impl<'a> Heading<'a> {
    pub fn of_row(analysis: &'a Analysis, entity: Entity, row: Option<&Row>) -> Self {
        let class = row.map(|row| &analysis.exposure().classes[row.class]);
        Self {
            entity,
            status: row.map_or(Status::None, |row| row.status),
            cause: class.map(|class| analysis.exposure().causes[class.cause].title.as_str()),
            standing: row.map(|row| row.standing),
            techniques: class.map(|class| class.outline.techniques()).unwrap_or_default(),
        }
    }

    /// All of the thing is pooled, which may get further than any one part, and so further than its `row`.
    pub fn combined(analysis: &'a Analysis, entity: Entity, row: Option<&Row>) -> Result<Self, WebError> {
        let best = analysis.routes(std::slice::from_ref(&entity), &Entity::ADMIN, &Limits::default(), 1)?.pop();
        let status = best.as_ref().map_or(Status::None, |route| route.status);
        let techniques = best.iter().flat_map(|route| &route.steps).map(|step| step.technique).collect();
        Ok(Self { status, techniques, ..Self::of_row(analysis, entity, row.filter(|row| row.status == status)) })
    }
}
