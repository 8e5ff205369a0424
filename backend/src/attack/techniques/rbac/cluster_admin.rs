use crate::attack::techniques::prelude::*;
use crate::model::name::MASTERS;

pub static TECHNIQUE: Technique = Technique {
    id: "cluster-admin",
    title: "Be cluster admin",
    explanation: "An identity that may use every verb on every resource, in every namespace, controls the cluster and \
        everything in it.",
    remedy: "Bind a role that lists only the verbs and resources that the identity uses. If it is meant to be an \
        administrator, declare it with `--admin`.",
    disruption: Disruption::Nothing,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Foothold,
    is_passive: false,
    relies_on: Reliance::UnlimitedGrant,
};

static GRANTED: Variant = Variant::new(&TECHNIQUE, "granted", |context| {
    let (rbac, actor) = (context.rbac, context.actor?);
    let name = context.cluster.identity_name(actor);
    let claim = format!("{name} may do anything");
    let because = match rbac.subjects(actor).find_map(|subject| rbac.admin_grant(subject)) {
        Some(grant) => Evidence::of(context.cluster, grant, &claim),
        None => Evidence::note(format!("{claim}: an earlier step gives it the role")),
    };
    Some(RequestPlan::new(format!("Act as {name}, which is cluster admin"), []).because(because))
});

pub fn steps(offers: &mut Offers<'_>) {
    let (rbac, cluster) = (offers.rbac, offers.cluster);
    let unlimited =
        cluster.roles.ids().filter(|&role| cluster.roles[role].namespace.is_none() && rbac.is_unlimited(role));
    // NodeRestriction does not keep a kubelet with such a role from binding it to someone else.
    let roles = unlimited.flat_map(|role| [false, true].map(|confined| Fact::Role { role, scope: None, confined }));
    for holding in roles.chain(cluster.group(MASTERS).map(Fact::Identity)) {
        let holding = offers.fact(holding);
        offers.offer(&GRANTED, &[holding]).gives(Fact::ClusterAdmin);
    }
}
