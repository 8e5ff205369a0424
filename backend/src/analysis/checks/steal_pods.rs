use super::prelude::*;

pub static CHECK: Check = Check {
    id: "steal_pods",
    severity: Severity::High,
    title: "Can steal pods",
    explanation: "Whoever can remove pods from a privileged namespace, and can also make other nodes unschedulable, \
        can bring those pods and their tokens to a compromised node.",
    test: Test::Permissions(&[
        Part {
            name: "Remove pods",
            any_of: &[
                Wanted::new(PODS.sub("eviction").create(), Bound::Privileged).names(Names::Excuse),
                Wanted::new(PODS.delete(), Bound::Privileged).names(Names::Excuse),
                Wanted::new(PODS.modify(), Bound::Privileged),
                Wanted::new(PODS.sub("status").modify(), Bound::Privileged),
                Wanted::new(NODES.modify(), Bound::ClusterWide).names(Names::Excuse),
                Wanted::new(NODES.delete(), Bound::ClusterWide).names(Names::Excuse),
            ],
        },
        Part {
            name: "Make other nodes unschedulable",
            any_of: &[
                Wanted::new(NODES.modify(), Bound::ClusterWide).names(Names::Excuse),
                Wanted::new(NODES.sub("status").modify(), Bound::ClusterWide).names(Names::Excuse),
            ],
        },
    ]),
};
