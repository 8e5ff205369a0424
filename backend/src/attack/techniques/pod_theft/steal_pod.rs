use crate::attack::techniques::credentials::node_token;
use crate::attack::techniques::prelude::*;
use crate::attack::victims::credentials_of;
use crate::model::Workload;

pub static TECHNIQUE: Technique = Technique {
    id: "steal-pod",
    title: "Steal the pod",
    explanation: "Once a new pod of the victim is bound to a held node, that node's kubelet may fetch its token and \
        its Secrets. This takes a way to cause a new pod, a way to steer it, and a fit on the held node; the \
        three may come from different identities. A DaemonSet needs only the fit.",
    remedy: "Pin the victim to nodes of its own, by a label under `node-restriction.kubernetes.io/`, or close one \
        of the steps before this.",
    disruption: Disruption::Nothing,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Token(TokenSource::NewPod),
};

static STEERED: Variant = Variant { respawns: true, ..Variant::new(&TECHNIQUE, "steered", steal) };
static DAEMON: Variant = Variant { respawns: true, ..Variant::new(&TECHNIQUE, "daemon-set", steal) };
static BOUND: Variant = Variant { respawns: true, ..Variant::new(&TECHNIQUE, "bound", steal) };
static RACED: Variant = Variant { respawns: true, ..Variant::new(&TECHNIQUE, "raced", steal) };
/// It ranks after any way that does not leave the choice to the scheduler.
static UNSTEERED: Variant = Variant { respawns: true, weight: 6, ..Variant::new(&TECHNIQUE, "unsteered", steal) };

fn steal(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (node, victim, cluster) = (&context.node()?.name, context.workload_title()?, context.cluster);
    let credential = match context.targets.secret {
        Some(secret) => cluster.secret_title(secret),
        None => format!("the token of {}", cluster.identity_name(context.targets.identity?)),
    };
    let plan = RequestPlan::new(
        format!("Take {credential} from the pod of {victim} that lands on {node}"),
        [node_token::fetch(context)?],
    );
    Some(plan.because(Evidence::object(
        cluster,
        context.workload()?.object,
        format!("each pod of {victim} carries {credential}"),
    )))
}

pub fn steps(offers: &mut Offers<'_>) {
    let (cluster, victims) = (offers.cluster, offers.victims.clone());
    let Some(any_node) = theft::kubelet_in(offers, victims.every_node) else { return };
    for (id, fit) in victims.fits.iter() {
        let as_is = theft::kubelet_in(offers, fit.as_is);
        as_is.into_iter().for_each(|held| offers.imply(&[held], [Fact::Fits(id)]));
    }
    theft::steer_node_by_node(offers, any_node);
    for victim in &victims.all {
        let workload = &cluster.workloads[victim.id];
        if victim.pod.is_some_and(|pod| cluster.pods[pod].awaits_a_node()) {
            offers.imply(&[any_node], [Fact::PodRecreated(victim.id)]);
        }
        let (credentials_of, fits) = (credentials_of(cluster, workload), offers.fact(Fact::Fits(victim.placement)));
        let (steered, bound) =
            (offers.fact(Fact::OtherNodesExcluded(victim.placement)), offers.known(Fact::Bound(victim.id)));
        let displaced = offers.known(Fact::PodRecreated(victim.id));
        let mut offer = |variant, needs: &[Option<_>], precondition| {
            if let Some(needs) = needs.iter().copied().collect::<Option<Vec<_>>>() {
                let offer = offers.offer(variant, &needs).targeting(StepTargets::workload(cluster, victim.id));
                let offer = offer.depends_on(victims.fits[victim.placement].placement.precondition());
                offer
                    .depends_on(precondition)
                    .depends_on(own_precondition(workload))
                    .gives_all(credentials_of.iter().copied());
            }
        };
        let (fits, steered, any_node) = (Some(fits), Some(steered), Some(any_node));
        offer(&RACED, &[any_node, displaced, bound], Some("the binding must come before the scheduler's"));
        if workload.is(Kind::DaemonSet) {
            offer(&DAEMON, &[fits], None);
        } else if workload.is(Kind::CronJob) {
            offer(&STEERED, &[fits, steered], Some("it waits for the CronJob's next run"));
        } else {
            offer(&STEERED, &[fits, steered, displaced], None);
            offer(&BOUND, &[any_node, steered, displaced, bound], None);
            offer(&UNSTEERED, &[fits, displaced], Some("the scheduler must choose this node"));
        }
    }
}

fn own_precondition(workload: &Workload) -> Option<&'static str> {
    if workload.built_in().is_none() {
        Some("the pod's operator must make a new pod like the old one")
    } else if workload.spec.custom_scheduler().is_some() {
        Some("the pod has a scheduler of its own, whose rules the snapshot does not show")
    } else {
        (!workload.spec.scheduling_gates.is_empty()).then_some("something must lift the pod's scheduling gate")
    }
}
