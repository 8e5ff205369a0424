//! One page that needs nothing else: no server, no script and no request.

use std::io;

use askama::Template;

use super::json::TOOL;
use super::text::{counted, partial, printable, some_of};
use crate::analysis::assessment::{Assessment, Entry};
use crate::analysis::checks::Severity;
use crate::analysis::provenance::Provenance;
use crate::analysis::risk::Source;
use crate::analysis::{Analysis, FindingDetails};
use crate::attack::Status;
use crate::model::Name;
use crate::path::Path;

const STYLE: &str = include_str!("../../../frontend/assets/style.css");

pub fn write(mut output: impl io::Write, assessment: &Assessment<'_>) -> io::Result<()> {
    let page = Report::new(assessment).render().map_err(io::Error::other)?;
    writeln!(output, "{}", printable(&page))
}

#[derive(Template)]
#[template(path = "reports/report.html")]
struct Report<'a> {
    assessment: &'a Assessment<'a>,
    analysis: &'a Analysis,
    provenance: Provenance,
    causes: Vec<CauseCard<'a>>,
    findings: Vec<(Subjects<'a>, FindingDetails)>,
}

struct CauseCard<'a> {
    title: &'a str,
    footholds: Vec<Subjects<'a>>,
    /// That of its most urgent foothold.
    path: Path,
}

/// The subjects that have one risk for one reason.
struct Subjects<'a> {
    first: &'a Entry<'a>,
    labels: Vec<String>,
}

impl<'a> Report<'a> {
    fn new(assessment: &'a Assessment<'a>) -> Self {
        let analysis = assessment.analysis;
        let context = assessment.analysis.check_context();
        let mut causes = Vec::<CauseCard<'a>>::new();
        let mut findings = Vec::new();
        for class in assessment.classes() {
            let Some(&first) = class.first() else { continue };
            let subjects =
                Subjects { first, labels: class.iter().map(|entry| analysis.label_of(entry.source)).collect() };
            let title = analysis.title_of(first.source);
            match (first.source, causes.last_mut().filter(|card| card.title == title)) {
                (Source::Finding(finding), _) => findings.push((subjects, finding.details(&context))),
                (Source::Path(_), Some(card)) => card.footholds.push(subjects),
                (Source::Path(row), None) => {
                    let class = &analysis.exposure().classes[row.class];
                    let from = vec![class.example.name(&analysis.cluster)];
                    let path = class.path.render(analysis.renderer(), from, Name::ClusterAdmin);
                    causes.push(CauseCard { title, footholds: vec![subjects], path });
                }
            }
        }
        findings.sort_by_key(|(subjects, _): &(Subjects<'_>, _)| !subjects.first.counts());
        Self { assessment, analysis, provenance: analysis.provenance(), causes, findings }
    }

    /// Each headline figure with its words. They leave out what is expected, accepted or in the baseline.
    fn figures(&self) -> [(usize, &'static str); 4] {
        let paths = self.assessment.paths().iter().filter(|entry| entry.counts());
        let with = |status| paths.clone().filter(|entry| entry.risk.status == Some(status)).count();
        let findings = self.assessment.findings().iter().filter(|entry| entry.counts());
        let critical = findings.clone().filter(|entry| entry.risk.severity == Severity::Critical).count();
        [
            (with(Status::Open), "open paths to cluster admin"),
            (with(Status::Possible), "possible paths"),
            (critical, "critical findings"),
            (findings.count() - critical, "other findings"),
        ]
    }
}

impl CauseCard<'_> {
    fn summary(&self) -> String {
        some_of(self.footholds.iter().flat_map(|subjects| &subjects.labels).collect::<Vec<_>>().into_iter())
    }
}
