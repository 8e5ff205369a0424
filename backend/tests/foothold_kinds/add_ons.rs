//! Add-ons are recognised by what they do, and applications are not taken for them.

use serde_json::{Value, json};

use super::assert_foothold_kind;
use crate::fixture::ClusterFixture;
use crate::objects::{account, binding, custom, labelled, merged, object, role, workload};
use crate::program::{self, items, kubereach, shared};

const RECONCILES: [&str; 2] = ["list,watch databases.db.example.com", "update databases.db.example.com/status"];
const CONTROL_LOOP: [&str; 2] = ["create,update leases.coordination.k8s.io", "create events"];

/// Adds an account with a path to cluster admin, so that the scan shows what kind of foothold it is.
fn with_account(fixture: ClusterFixture, name: &str) -> ClusterFixture {
    fixture.grant(&format!("sa:{name}"), "vault", &["create serviceaccounts/token"])
}

/// Adds a workload and such an account, both of this name.
fn with_workload(fixture: ClusterFixture, kind: &str, name: &str, labels: Value, spec: Value) -> ClusterFixture {
    let spec = merged(spec, json!({"serviceAccountName": name.split_once('/').unwrap().1}));
    let labels = json!({"spec": {"template": {"metadata": {"labels": merged(json!({}), labels)}}}});
    with_account(fixture, name).running(merged(workload(kind, name, spec), labels), "home")
}

fn with_deployment(fixture: ClusterFixture, name: &str) -> ClusterFixture {
    with_workload(fixture, "Deployment", name, json!({}), json!({}))
}

fn with_chart(fixture: ClusterFixture, name: &str, release: &str) -> ClusterFixture {
    let labels = json!({"helm.sh/chart": "chart-1.0.0", "app.kubernetes.io/instance": release});
    with_workload(fixture, "Deployment", name, labels, json!({}))
}

fn service(name: &str, app: &str) -> Value {
    custom("v1", "Service", name, json!({"spec": {"selector": {"app": app}}}))
}

#[test]
fn an_operator_and_its_namespace_need_no_labels_crds_or_pods() {
    let mut fixture = with_deployment(ClusterFixture::new(), "db/manager").grant("sa:db/manager", "", &RECONCILES);
    fixture = with_deployment(fixture, "db/console");
    fixture = with_account(fixture, "db/support-bundle");
    fixture = with_account(fixture, "db/default");
    fixture = with_account(fixture, "idle/manager").grant("sa:idle/manager", "", &RECONCILES);

    let scan = fixture.scan();
    let parts = ["sa:db/manager", "pod:db/manager-0", "pod:db/console-0", "sa:db/support-bundle", "sa:idle/manager"];
    assert_foothold_kind(&scan, "add-on", &parts);
    assert_foothold_kind(&scan, "tenant", &["sa:db/default", "sa:vault/prize"]);
}

#[test]
fn controllers_that_name_no_custom_status_are_add_ons_too() {
    let mut fixture = with_deployment(ClusterFixture::new(), "gitops/source")
        .grant("sa:gitops/source", "", &["* *.source.example.com"])
        .grant("sa:gitops/source", "gitops", &CONTROL_LOOP);
    fixture = with_deployment(fixture, "edge/proxy").grant(
        "sa:edge/proxy",
        "",
        &["watch ingresses.networking.k8s.io", "update ingresses.networking.k8s.io/status"],
    );
    fixture = with_deployment(fixture, "queues/manager");
    fixture = fixture.grant("sa:queues/manager", "", &["watch,update queues.mq.example.com", "create events"]);
    fixture = with_chart(fixture, "dns/sync", "dns").grant("sa:dns/sync", "", &["list,watch nodes"]);
    let image = json!({"containers": [{"name": "main", "image": "registry.example/snapper:1"}]});
    fixture = with_workload(fixture, "Deployment", "backups/server", json!({}), image)
        .with(binding("backups", "cluster-admin", "sa:backups/server"))
        .with(custom("snapper.io/v1", "Schedule", "backups/nightly", json!({})));

    assert_foothold_kind(
        &fixture.scan(),
        "add-on",
        &["sa:gitops/source", "sa:edge/proxy", "sa:queues/manager", "sa:dns/sync", "sa:backups/server"],
    );
}

#[test]
fn servers_of_webhooks_and_apis_are_add_ons_even_in_default() {
    let reference = |name: &str| json!({"service": {"namespace": "default", "name": name}});
    let webhooks = json!({"webhooks": [{"name": "inject.example.com", "clientConfig": reference("injector")}]});
    let api = json!({"spec": reference("metrics")});
    let fixture = ["default/injector", "default/metrics", "default/shop", "adapter/server"]
        .into_iter()
        .fold(ClusterFixture::new(), with_deployment)
        .with(service("default/injector", "injector"))
        .with(service("default/metrics", "metrics"))
        .with(object("MutatingWebhookConfiguration", "injector", webhooks))
        .with(custom("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com", api))
        .with(binding(
            "kube-system/adapter",
            "kube-system/extension-apiserver-authentication-reader",
            "sa:adapter/server",
        ));

    let scan = fixture.scan();
    assert_foothold_kind(&scan, "add-on", &["sa:default/injector", "sa:default/metrics", "sa:adapter/server"]);
    assert_foothold_kind(&scan, "tenant", &["sa:default/shop", "pod:default/shop-0"]);
}

#[test]
fn a_daemon_set_is_an_add_on_if_it_serves_the_nodes() {
    let pool = json!({"nodeSelector": {"kubernetes.io/hostname": "home"}});
    let on_the_host = merged(pool.clone(), json!({"hostNetwork": true}));
    let daemons =
        [("net/agent", on_the_host), ("logs/agent", json!({})), ("shop/cache", pool), ("team-a/cache", json!({}))];
    let mut fixture = with_deployment(ClusterFixture::new(), "net/controller");
    for (name, spec) in daemons {
        fixture = with_workload(fixture, "DaemonSet", name, json!({}), spec);
    }

    let scan = fixture.scan();
    assert_foothold_kind(&scan, "add-on", &["sa:net/agent", "sa:net/controller", "sa:logs/agent"]);
    assert_foothold_kind(&scan, "tenant", &["sa:shop/cache", "sa:team-a/cache"]);
}

#[test]
fn using_custom_resources_or_coming_in_a_chart_makes_no_add_on() {
    let extends_edit = json!({"metadata": {"labels": {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}}});
    let mut fixture =
        with_deployment(ClusterFixture::new(), "ci/runner").grant("sa:ci/runner", "", &["* *.db.example.com"]);
    fixture = with_deployment(fixture, "cd/runner")
        .with(merged(role("databases-edit", &RECONCILES), extends_edit))
        .with(binding("cd", "edit", "sa:cd/runner"));
    fixture = with_chart(fixture, "shop/web", "shop").grant("sa:shop/web", "", &["get,list,watch secrets"]);
    fixture = with_chart(fixture, "team-a/web", "web").grant("sa:team-a/web", "", &["get,list,watch nodes"]);
    fixture = with_chart(fixture, "blog/web", "blog").with(binding("blog", "cluster-admin", "sa:blog/web"));

    assert_foothold_kind(
        &fixture.scan(),
        "tenant",
        &["sa:ci/runner", "sa:cd/runner", "sa:shop/web", "sa:team-a/web", "sa:blog/web"],
    );
}

#[test]
fn a_teams_pipeline_or_workflow_that_writes_a_status_is_no_add_on() {
    let mut fixture =
        with_account(ClusterFixture::new(), "team-a/pipeline").grant("sa:team-a/pipeline", "", &RECONCILES);
    fixture = with_deployment(fixture, "data/workflow").grant("sa:data/workflow", "data", &RECONCILES);
    fixture = with_account(fixture, "ci/deployer");
    fixture = fixture.grant("sa:ci/deployer", "", &["* *.db.example.com"]).grant("sa:ci/deployer", "", &CONTROL_LOOP);

    assert_foothold_kind(&fixture.scan(), "tenant", &["sa:team-a/pipeline", "sa:data/workflow", "sa:ci/deployer"]);
}

#[test]
fn in_an_application_namespace_only_the_operators_own_release_comes_with_it() {
    let namespaces = ["default", "team-web", "labelled", "delegated", "confined"];
    let mut fixture = ClusterFixture::new()
        .with(labelled("Namespace", "labelled", json!({"example.com/tenant": "web"})))
        .with(binding("delegated/developers", "edit", "group:developers"));
    for namespace in namespaces {
        let scope = if namespace == "confined" { namespace } else { "" };
        fixture = with_chart(fixture, &format!("{namespace}/manager"), "db");
        fixture = fixture.grant(&format!("sa:{namespace}/manager"), scope, &RECONCILES);
        fixture = fixture.grant(&format!("sa:{namespace}/manager"), namespace, &CONTROL_LOOP);
        fixture = with_chart(fixture, &format!("{namespace}/console"), "db");
        fixture = with_chart(fixture, &format!("{namespace}/web"), "web");
        fixture = with_account(fixture, &format!("{namespace}/deployer"));
        let hook = format!("{namespace}/upgrade");
        let in_release = json!({"metadata": {"labels": {"app.kubernetes.io/instance": "db"}}});
        fixture = with_account(fixture, &hook).with(merged(account(&hook), in_release));
    }

    let scan = fixture.scan();
    for namespace in namespaces {
        let [manager, console, upgrade, web, deployer] =
            ["manager", "console", "upgrade", "web", "deployer"].map(|name| format!("sa:{namespace}/{name}"));
        assert_foothold_kind(&scan, "add-on", &[&manager, &console, &upgrade]);
        assert_foothold_kind(&scan, "tenant", &[&web, &deployer]);
    }
}

#[test]
fn a_team_label_or_an_owners_binding_does_not_hide_an_add_on() {
    let mut fixture = ClusterFixture::new()
        .with(labelled("Namespace", "gitops", json!({"team": "platform"})))
        .with(labelled("Namespace", "queues", json!({"team": "platform"})))
        .with(binding("admins", "cluster-admin", "group:admins"))
        .with(binding("storage/admins", "edit", "group:admins"));
    fixture = with_deployment(fixture, "gitops/gitops-server").grant("sa:gitops/gitops-server", "", &RECONCILES);
    fixture = with_deployment(fixture, "storage/manager").grant("sa:storage/manager", "", &RECONCILES);
    fixture = with_deployment(fixture, "queues/manager").with(binding("queues", "cluster-admin", "sa:queues/manager"));
    fixture = fixture.grant("sa:queues/manager", "queues", &["watch,update jobs.mq.example.com", "create events"]);
    fixture = with_deployment(with_deployment(fixture, "gitops/cache"), "storage/console");

    assert_foothold_kind(&fixture.scan(), "add-on", &["sa:gitops/cache", "sa:storage/console", "sa:queues/manager"]);
}

#[test]
fn a_chart_that_acts_on_the_whole_cluster_is_an_add_on_without_its_crds() {
    let mut fixture = with_chart(ClusterFixture::new(), "velero/velero-server", "velero");
    fixture = fixture.with(binding("velero", "cluster-admin", "sa:velero/velero-server"));
    fixture =
        with_chart(fixture, "tools/reflector", "reflector").grant("sa:tools/reflector", "", &["watch,update secrets"]);
    assert_foothold_kind(&fixture.scan(), "add-on", &["sa:velero/velero-server", "sa:tools/reflector"]);
}

#[test]
fn a_log_shipper_does_not_make_its_neighbours_add_ons() {
    let logs = json!({"volumes": [{"name": "logs", "hostPath": {"path": "/var/log/app"}}]});
    let scan =
        with_deployment(with_workload(ClusterFixture::new(), "DaemonSet", "ci/logs", json!({}), logs), "ci/runner")
            .scan();
    assert_foothold_kind(&scan, "add-on", &["sa:ci/logs"]);
    assert_foothold_kind(&scan, "tenant", &["sa:ci/runner"]);
}

#[test]
#[ignore = "needs the reference corpus"]
fn real_add_ons_and_their_tenants_are_told_apart() {
    let corpora = [
        ("corpus/operators/snapshot.tar.gz", &["ci", "platform-secrets"][..]),
        ("corpus/addons/snapshot", &["ci", "sandbox"]),
        ("corpus/audit/snapshot.tar.gz", &["agents", "platform", "shop"]),
    ];
    for (corpus, tenant_namespaces) in corpora {
        let scan = program::json(&mut kubereach(&["scan", &shared(corpus)]));
        let mut checked = 0;
        for risk in items(&scan["exposure"]).iter().chain(items(&scan["findings"])) {
            let subject = risk["subject"].as_str().unwrap();
            let Some((namespace, name)) = subject.strip_prefix("sa:").and_then(|rest| rest.split_once('/')) else {
                continue;
            };
            if name != "default" {
                let is_tenant = namespace.starts_with("team-") || tenant_namespaces.contains(&namespace);
                assert_eq!(risk["standing"] == "tenant", is_tenant, "{subject} in {corpus}");
                checked += 1;
            }
        }
        assert!(checked > 20, "{corpus}");
    }
}
