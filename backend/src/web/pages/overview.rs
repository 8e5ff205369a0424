use askama::Template;

use super::questions::Starters;
use super::{Rendered, render};
use crate::analysis::explore::Thing;
use crate::analysis::{Analysis, Cause, Row, Standing, Subject};
use crate::cluster::Gap;
use crate::graph::Status;
use crate::report::json::{CauseRecord, ExposureRecord};
use crate::report::text::{counted, some_of};
use crate::web::frame::{Frame, Tab};
use crate::web::state::Loaded;

/// How many causes each section shows before it points to the full list.
const SHOWN: usize = 6;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    frame: Frame<'a>,
    analysis: &'a Analysis,
    gaps: Vec<Gap>,
    starters: Starters,
    open_causes: usize,
    open_nodes: usize,
    workers: usize,
    split_findings: usize,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    title: &'static str,
    note: &'static str,
    folded: bool,
    cards: Vec<Card<'a>>,
    total: usize,
}

struct Card<'a> {
    index: usize,
    cause: CauseRecord<'a>,
    first: ExposureRecord,
    foothold: Thing,
    /// Such as "412 nodes, 1 workload", if there are several.
    footholds: String,
    /// The workloads that bring the cause's tokens to those nodes.
    carriers: String,
    techniques: Vec<&'static str>,
}

impl<'a> Card<'a> {
    fn new(analysis: &'a Analysis, index: usize, cause: &'a Cause) -> Self {
        let (cluster, exposure) = (&analysis.cluster, &analysis.exposure);
        let rows = &exposure.rows[cause.rows.clone()];
        // A kubelet's own row repeats its node's.
        let noun = |subject| match subject {
            Subject::Node(_) => Some("node"),
            Subject::Identity(identity) => cluster.node_of(identity).is_none().then_some("identity"),
            _ => Some("workload"),
        };
        let nouns: Vec<&str> = rows.iter().filter_map(|row| noun(row.subject)).collect();
        let counts =
            ["node", "workload", "identity"].map(|noun| (nouns.iter().filter(|&&seen| seen == noun).count(), noun));
        let footholds = counts
            .into_iter()
            .filter(|(count, _)| nouns.len() > 1 && *count > 0)
            .map(|(count, noun)| counted(count, noun));
        Self {
            index,
            cause: CauseRecord::new(analysis, cause),
            first: ExposureRecord::new(analysis, &rows[0]),
            foothold: Thing::subject(cluster, rows[0].subject),
            footholds: footholds.collect::<Vec<_>>().join(", "),
            carriers: some_of(
                exposure.carriers(cluster, rows).into_iter().map(|workload| cluster.workload_title(workload)),
            ),
            techniques: exposure.classes[rows[0].class].outline.techniques(),
        }
    }
}

fn sections(analysis: &Analysis) -> Vec<Section<'_>> {
    let exposure = &analysis.exposure;
    let section = |title, note, folded, belongs: &dyn Fn(Standing, Status) -> bool| {
        let causes = exposure.causes.iter().enumerate().filter(|(_, cause)| {
            let first = &exposure.rows[cause.rows.start];
            belongs(first.standing, first.status)
        });
        let cards = causes.clone().take(SHOWN).map(|(index, cause)| Card::new(analysis, index, cause)).collect();
        Section { title, note, folded, cards, total: causes.count() }
    };
    let unguarded = |wanted: Standing| move |standing, status| standing == wanted && status != Status::Blocked;
    let sections = [
        section(
            "From outside the cluster",
            "Workloads that take outside traffic, and callers with no account of their own.",
            false,
            &unguarded(Standing::Exposed),
        ),
        section(
            "From tenants",
            "Users, groups and workloads that are not declared to be administrators.",
            false,
            &unguarded(Standing::Tenant),
        ),
        section(
            "From nodes",
            "What root on a node gives, through the tokens that are there or that can be brought there.",
            false,
            &unguarded(Standing::Node),
        ),
        section("From add-ons", "Cluster software that holds its power on purpose.", true, &unguarded(Standing::AddOn)),
        section(
            "Blocked by a guard",
            "Authorized, and stopped only by an admission policy, Pod Security or a disruption budget.",
            true,
            &|standing, status| standing != Standing::Expected && status == Status::Blocked,
        ),
        section(
            "Expected",
            "The control plane, and the administrators declared with --admin.",
            true,
            &|standing, _| standing == Standing::Expected,
        ),
    ];
    sections.into_iter().filter(|section| section.total > 0).collect()
}

pub async fn show(loaded: Loaded) -> Rendered {
    let page = |snapshot: &_, analysis: &Analysis| {
        let exposure = &analysis.exposure;
        let is_open = |row: &&Row| row.is_alarming();
        render(&Overview {
            frame: Frame { snapshot, tab: Tab::Overview },
            analysis,
            gaps: analysis.cluster.collection().gaps,
            starters: Starters::new(analysis),
            open_causes: exposure.causes.iter().map(|cause| &exposure.rows[cause.rows.start]).filter(is_open).count(),
            open_nodes: exposure
                .rows
                .iter()
                .filter(is_open)
                .filter(|row| matches!(row.subject, Subject::Node(_)))
                .count(),
            workers: analysis.cluster.nodes.rows().filter(|node| !node.control_plane).count(),
            split_findings: analysis.findings.iter().filter(|finding| finding.split).count(),
            sections: sections(analysis),
        })
    };
    loaded.with(page).await
}
