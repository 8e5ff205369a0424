use crate::attack::techniques::prelude::*;
use crate::model::{NamespaceId, Workload, WorkloadId};

pub static TECHNIQUE: Technique = Technique {
    id: "operator",
    title: "Have an operator do it",
    explanation: "An operator acts with its own permissions on whatever its custom resources say. Argo CD, Flux and \
        Velero apply any objects; Argo Workflows, Tekton and the Prometheus operator run pods under any \
        account of the resource's namespace; cert-manager and External Secrets send that namespace's Secrets \
        to a server that the resource names.",
    remedy: "Treat the right to write these resources as the operator's own power, and turn on the operator's \
        tenancy controls, such as Argo CD's projects or Flux's default service account.",
    disruption: Disruption::Adds,
    replay: ReplayCoverage::Needs("the operator"),
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static CUSTOM_RESOURCE: Variant = Variant::new(&TECHNIQUE, "custom-resource", |context| {
    let used = context.uses.first()?;
    let operator = OPERATORS.iter().find(|operator| operator.resource == used.permission.access.resource)?;
    let request = Request { version: operator.version, ..context.send(0)? };
    let api_version = format!("{}/{}", operator.resource.group, operator.version);
    let name = used.permission.name.as_deref().unwrap_or(context.new_name());
    let request = match used.verb {
        Verb::Create => {
            let metadata = json!({"name": skeleton::OBJECT_NAME.with_example(name)});
            request.body(json!({"apiVersion": api_version, "kind": operator.kind, "metadata": metadata, "spec": {}}))
        }
        _ => request.named(name).body(json!({"spec": {}})),
    };
    let controller = context.workload_title()?;
    let effect = match operator.power {
        Power::Applies | Power::AppliesFromItsNamespace => "applies objects of one's own",
        Power::RunsPods => "runs a pod under another account",
        Power::SendsSecrets => "sends a Secret to a server of one's own",
    };
    let summary = format!(
        "Write a resource of the kind {} in {} for which {controller} {effect}",
        operator.kind,
        context.namespace()?
    );
    let evidence =
        Evidence::object(context.cluster, context.workload()?.object, format!("{controller} runs in the cluster"));
    Some(RequestPlan::new(summary, [request]).with_evidence(evidence))
});

/// What an operator can be made to do through a custom resource.
enum Power {
    Applies,
    /// It applies objects too, but reads custom resources only in the namespace that it runs in.
    AppliesFromItsNamespace,
    RunsPods,
    SendsSecrets,
}

struct Operator {
    /// Words that are all in the controller's name, or in one of its images.
    keywords: &'static [&'static str],
    resource: Resource,
    version: &'static str,
    kind: &'static str,
    power: Power,
}

const fn operator(
    keywords: &'static [&'static str],
    [group, version, plural, kind]: [&'static str; 4],
    power: Power,
) -> Operator {
    Operator { keywords, resource: Resource::namespaced(group, plural), version, kind, power }
}

const ARGO_CD: &[&str] = &["argo", "application-controller"];
const TEKTON: &[&str] = &["tekton-pipelines-controller"];

static OPERATORS: [Operator; 11] = [
    operator(ARGO_CD, ["argoproj.io", "v1alpha1", "applications", "Application"], Power::AppliesFromItsNamespace),
    operator(ARGO_CD, ["argoproj.io", "v1alpha1", "applicationsets", "ApplicationSet"], Power::AppliesFromItsNamespace),
    operator(
        &["kustomize-controller"],
        ["kustomize.toolkit.fluxcd.io", "v1", "kustomizations", "Kustomization"],
        Power::Applies,
    ),
    operator(&["helm-controller"], ["helm.toolkit.fluxcd.io", "v2", "helmreleases", "HelmRelease"], Power::Applies),
    operator(&["velero"], ["velero.io", "v1", "restores", "Restore"], Power::AppliesFromItsNamespace),
    operator(&["workflow-controller"], ["argoproj.io", "v1alpha1", "workflows", "Workflow"], Power::RunsPods),
    operator(TEKTON, ["tekton.dev", "v1", "taskruns", "TaskRun"], Power::RunsPods),
    operator(TEKTON, ["tekton.dev", "v1", "pipelineruns", "PipelineRun"], Power::RunsPods),
    operator(&["prometheus-operator"], ["monitoring.coreos.com", "v1", "prometheuses", "Prometheus"], Power::RunsPods),
    operator(&["cert-manager-controller"], ["cert-manager.io", "v1", "issuers", "Issuer"], Power::SendsSecrets),
    operator(&["external-secrets"], ["external-secrets.io", "v1", "secretstores", "SecretStore"], Power::SendsSecrets),
];

impl Operator {
    fn write_access(&self) -> Access {
        self.resource.to(&[Verb::Create, Verb::Patch, Verb::Update])
    }

    fn is_run_by(&self, workload: &Workload) -> bool {
        self.keywords.iter().all(|keyword| {
            workload.name.contains(keyword)
                || workload.spec.containers.iter().any(|container| container.image.contains(keyword))
        })
    }
}

pub fn steps(offers: &mut Offers<'_>) {
    let cluster = offers.cluster;
    for operator in &OPERATORS {
        if offers.scopes(operator.write_access()).is_empty() {
            continue;
        }
        for (controller, _) in cluster.workloads.iter().filter(|(_, workload)| operator.is_run_by(workload)) {
            for namespace in cluster.namespaces.ids() {
                offer_in_namespace(offers, operator, controller, namespace);
            }
        }
    }
}

fn offer_in_namespace(offers: &mut Offers<'_>, operator: &Operator, controller: WorkloadId, namespace: NamespaceId) {
    let workload = &offers.cluster.workloads[controller];
    let scope = Some(namespace);
    let gives = match operator.power {
        Power::AppliesFromItsNamespace if namespace != workload.namespace => return,
        Power::Applies | Power::AppliesFromItsNamespace => vec![Fact::Identity(workload.account)],
        Power::RunsPods => {
            let mut gives = vec![Fact::AnyAccount(scope)];
            gives.extend(node_claims::tokens_for_any_node(offers, namespace));
            gives
        }
        Power::SendsSecrets => vec![Fact::AnySecret(scope)],
    };
    let by_name = offers.can_on_each(operator.resource.modify(), scope);
    let on_any = offers.can(operator.write_access(), scope);
    for can in by_name.into_iter().map(|(_, can)| can).chain(on_any) {
        offers
            .offer(&CUSTOM_RESOURCE, &[can])
            .targeting(StepTargets { workload: Some(controller), ..StepTargets::namespace(namespace) })
            .depends_on("the operator's own settings must allow it")
            .gives_all(gives.iter().copied());
    }
}
