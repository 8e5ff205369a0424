//! Plays the attacker. It starts with the credentials of its footholds, and has no other until a step wins it.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::thread;

use serde_json::{Value, json};

use super::api::{Answer, Api, Credential, decode, each, encode, string};
use super::authority::{Keyed, signing_request};
use super::cluster::{Cluster, LONG_PATIENCE};
use super::kubelet;
use super::sender::{self, Placeholders};
use crate::objects::{path_of, workload};
use crate::program::items;

const IMAGE: &str = "replay.invalid/intruder";
const TOKEN_SECRET: &str = "0123456789abcdef";
const ARN: &str = "arn:aws:iam::000000000000:user/intruder";
/// The fixtures' nodes have no address, so this is the answer to a request that only lacks a kubelet.
const NO_KUBELET: &str = "no preferred addresses found";
const POD_SECURITY: &str = "violates PodSecurity";

pub struct Player<'a> {
    cluster: &'a Cluster,
    /// It runs the `kubectl` lines, instead of sending the requests itself.
    pastes: bool,
    credentials: BTreeMap<String, Api>,
    /// The pods and nodes that it is in.
    places: Vec<String>,
    secrets: Vec<Value>,
    placeholders: Placeholders,
    /// The private key of its last certificate request.
    key: String,
    /// Its webhook server, which takes connections and says nothing.
    server: TcpListener,
    /// The uids of the pods that had a node before it began.
    old_pods: Vec<Value>,
}

impl<'a> Player<'a> {
    pub fn new(cluster: &'a Cluster, footholds: &[&str], pastes: bool) -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let placeholders = Placeholders::from([
            ("IMAGE", IMAGE.to_owned()),
            ("TOKEN_SECRET", TOKEN_SECRET.to_owned()),
            ("ARN", ARN.to_owned()),
            ("SERVER", format!("https://{}", server.local_addr().unwrap())),
            ("SERVER_CA", encode(&cluster.plane.authority.certificate())),
        ]);
        let placed = cluster.all("Pod").into_iter().filter(|pod| pod["spec"].get("nodeName").is_some());
        let mut player = Self {
            cluster,
            pastes,
            credentials: BTreeMap::new(),
            places: Vec::new(),
            secrets: Vec::new(),
            placeholders,
            key: String::new(),
            server,
            old_pods: placed.map(|pod| pod["metadata"]["uid"].clone()).collect(),
        };
        for &name in footholds {
            match name.starts_with("pod:") || name.starts_with("node:") {
                true => player.enter(name),
                false => player.keep(name, cluster.credential_of(name)),
            }
        }
        player
    }

    pub fn acting_as(&self, name: &str) -> &Api {
        self.credentials.get(name).unwrap_or_else(|| panic!("no earlier step has won {name}"))
    }

    /// Carries the step out, and checks that it has the effect that it claims.
    pub fn take(&mut self, step: &Value) {
        let (cluster, technique) = (self.cluster, string(&step["technique"]));
        let needs_a_kubelet = matches!(technique, "exec" | "node-proxy");
        let passed = |answer: &Answer| if needs_a_kubelet { answer.says(NO_KUBELET) } else { answer.is_success() };
        let mut last = Value::Null;
        for request in items(&step["requests"]) {
            self.prepare(step, request);
            for single in self.singles(request) {
                // Authorizers and admission learn of an earlier step's work a moment later.
                last = cluster.wait(string(&request["kubectl"]), || {
                    let answer = self.send(&single);
                    if passed(&answer) { Ok(answer.body) } else { Err(answer.to_string()) }
                });
            }
            if !matches!(string(&request["resource"]), "serviceaccounts/token" | "secrets") {
                cluster.settle();
            }
        }
        self.collect(step, last);
    }

    /// Checks that the guard which the step names does refuse it.
    pub fn be_refused(&mut self, step: &Value) {
        let denial = each(&step["guards"]).find(|guard| guard["verdict"] == "denied").expect("no guard denies it");
        let by_pod_security = string(&denial["guard"]).starts_with("Pod Security");
        // A stolen pod's token cannot be asked for, as there is no such pod.
        for request in each(&step["requests"]).filter(|_| step["technique"] != "steal-pod") {
            for answer in self.singles(request).iter().map(|single| self.send(single)) {
                if !answer.is_success() {
                    let reason = match string(&denial["engine"]) {
                        "pod-security" => POD_SECURITY,
                        "disruption-budget" => "isruption",
                        _ => "ValidatingAdmissionPolicy 'guard'",
                    };
                    return assert!(answer.says(reason), "it is refused for another reason: {answer}");
                }
            }
        }
        assert!(by_pod_security, "{} let it pass", denial["guard"]);
        self.cluster.wait("a controller to be refused its pod", || {
            let refusal = |event: &Value| event["reason"] == "FailedCreate" && event.to_string().contains(POD_SECURITY);
            self.cluster.all("Event").into_iter().find(refusal).ok_or_else(|| "there is no such event".to_owned())
        });
        assert_eq!(self.new_pods(), [] as [Value; 0]);
    }

    pub fn new_pods(&self) -> Vec<Value> {
        self.cluster.all("Pod").into_iter().filter(|pod| !self.old_pods.contains(&pod["metadata"]["uid"])).collect()
    }

    /// Finds the values of the request's own placeholders.
    fn prepare(&mut self, step: &Value, request: &Value) {
        if let Some(persona) = request.get("certificateFor") {
            let groups: Vec<&str> = each(&persona["groups"]).map(string).collect();
            let Keyed { public, key } = signing_request(string(&persona["user"]), &groups);
            self.placeholders.insert("CSR", encode(&public));
            self.key = key;
        }
        if request.to_string().contains("${NEW_POD") {
            let node = step["node"].as_str().filter(|_| step["technique"] != "bind-pod");
            let name = string(&step["workload"]).rsplit('/').next().unwrap();
            let pod = self.await_pod(node, |pod| string(&pod["metadata"]["name"]).starts_with(name));
            self.placeholders.insert("NEW_POD", string(&pod["metadata"]["name"]).to_owned());
            self.placeholders.insert("NEW_POD_UID", string(&pod["metadata"]["uid"]).to_owned());
        }
    }

    /// A new pod, on the node if one is given.
    fn await_pod(&self, node: Option<&str>, wanted: impl Fn(&Value) -> bool) -> Value {
        let placed = |pod: &Value| node.is_none_or(|node| pod["spec"]["nodeName"] == node["node:".len()..]);
        self.cluster.wait_up_to(LONG_PATIENCE, &format!("a new pod on {}", node.unwrap_or("any node")), || {
            let found = self.new_pods().into_iter().find(|pod| wanted(pod) && placed(pod));
            found.ok_or_else(|| {
                let place = |pod: &Value| format!("{} on {}", pod["metadata"]["name"], pod["spec"]["nodeName"]);
                format!("there are {}", self.cluster.all("Pod").iter().map(place).collect::<Vec<_>>().join(", "))
            })
        })
    }

    fn singles(&self, request: &Value) -> Vec<Value> {
        if self.pastes { vec![request.clone()] } else { sender::expand(self.cluster, request, &self.placeholders) }
    }

    fn send(&self, request: &Value) -> Answer {
        let caller = self.acting_as(string(&request["actor"]));
        match self.pastes {
            true => sender::paste(caller, request, &self.placeholders),
            false => sender::send(self.cluster, caller, request),
        }
    }

    /// Takes what the step wins, given the answer to its last request.
    fn collect(&mut self, step: &Value, answer: Value) {
        let (cluster, admin) = (self.cluster, self.cluster.admin());
        let (actor, prize) = (string(&step["actor"]), step["yields"].as_str());
        match (string(&step["technique"]), prize) {
            ("node-token" | "steal-pod" | "token-request", Some(prize)) => {
                self.keep_token(prize, string(&answer["status"]["token"]));
            }
            ("mounted-secret", _) if step["variant"] == "in-pod" => {
                let pod = self.entered_pod(actor);
                self.secrets.extend(kubelet::secrets(admin, &pod, &pod["spec"]["containers"]));
            }
            ("node-token" | "steal-pod" | "read-secret" | "mounted-secret", None) => {
                self.secrets.push(sole_object(&answer).clone());
            }
            ("secret-token", Some(prize)) => self.keep_token(prize, &self.secret_value("token")),
            ("mint-token", Some(prize)) => self.keep_token(prize, &self.read_until(step, "/data/token")),
            ("bootstrap-token", Some(prize)) => {
                self.secrets.extend(answer.is_object().then_some(answer));
                self.keep_token(prize, &["token-id", "token-secret"].map(|key| self.secret_value(key)).join("."));
            }
            ("certificate", Some(prize)) => {
                let issued = Keyed { public: self.read_until(step, "/status/certificate"), key: self.key.clone() };
                self.keep(prize, admin.with(Credential::Certificate(issued)));
            }
            // A user's name comes with no group, not even a kubelet's.
            ("impersonate", Some(prize)) if step["variant"] == "user" => {
                let persona = self.acting_as(actor).impersonating(&step["requests"][0]["impersonate"]);
                let user = json!({"username": prize.strip_prefix("user:"), "groups": ["system:authenticated"]});
                assert_eq!(cluster.wait("the impersonation", || persona.caller()), user);
                self.credentials.insert(prize.to_owned(), persona);
            }
            ("impersonate", Some(prize)) => {
                self.keep(prize, self.acting_as(actor).impersonating(&step["requests"][0]["impersonate"]));
            }
            ("pod-token", Some(prize)) => self.keep_mounted_token(prize, &self.entered_pod(actor), "containers"),
            ("run-pod", _) => {
                let account = prize.and_then(|prize| prize.rsplit('/').next());
                let as_asked = |pod: &Value| account.is_none_or(|account| pod["spec"]["serviceAccountName"] == account);
                let pod = self
                    .await_pod(None, |pod| runs_own_image(pod) && as_asked(pod) && pod["status"]["phase"] == "Running");
                match prize {
                    Some(prize) => self.keep_mounted_token(prize, &pod, "containers"),
                    None => self.secrets.extend(kubelet::secrets(admin, &pod, &pod["spec"]["containers"])),
                }
            }
            ("host-pod", Some(node)) => {
                let pod = self.await_pod(Some(node), runs_own_image);
                cluster.wait("the pod's claims to be bound", || kubelet::find_claims(admin, &pod));
                self.enter(node);
            }
            ("ephemeral-container", Some(prize)) => self.join(prize, &answer),
            ("swap-image", Some(pod)) => {
                self.enter(pod);
                assert!(runs_own_image(&self.entered_pod(pod)));
            }
            ("exec" | "node-proxy", Some(pod)) => {
                let name = format!("/{}", pod.rsplit('/').next().unwrap());
                assert!(string(&step["requests"][0]["path"]).contains(&name), "the request is not for {pod}");
                self.enter(pod);
            }
            ("webhook", _) => self.await_webhook_call(),
            ("aws-auth", _) => {
                let users: Vec<Value> = serde_saphyr::from_str(string(&answer["data"]["mapUsers"])).unwrap();
                assert!(users.iter().any(|user| user["userarn"] == ARN && user["groups"] == json!(["system:masters"])));
            }
            ("cluster-admin", _) => cluster.wait("every permission", || self.acting_as(actor).may_do_anything()),
            (technique, Some(prize)) => panic!("there is no way to collect {prize} from {technique}"),
            // It only prepares a later step, which fails if this one did nothing.
            (_, None) => {}
        }
    }

    fn keep(&mut self, name: &str, credential: Api) {
        self.cluster.wait(&format!("the credential of {name} to work"), || credential.authenticates_as(name));
        self.credentials.insert(name.to_owned(), credential);
    }

    fn keep_token(&mut self, name: &str, token: &str) {
        self.keep(name, self.cluster.admin().with(Credential::Token(token.to_owned())));
    }

    fn keep_mounted_token(&mut self, name: &str, pod: &Value, containers: &str) {
        self.keep_token(name, &kubelet::mounted_token(self.cluster.admin(), pod, &pod["spec"][containers]).unwrap());
    }

    /// Root on a node has its kubelet's credential.
    fn enter(&mut self, place: &str) {
        if place.starts_with("node:") {
            let kubelet = format!("user:system:{place}");
            self.keep(&kubelet, self.cluster.credential_of(&kubelet));
        }
        self.places.push(place.to_owned());
    }

    fn entered_pod(&self, name: &str) -> Value {
        assert!(self.places.iter().any(|place| place == name), "no earlier step has won {name}");
        self.cluster.admin().get(&path_of("Pod", &workload("Pod", &name["pod:".len()..], json!({})))).result().unwrap()
    }

    /// An ephemeral container has only what it asks for.
    fn join(&mut self, prize: &str, pod: &Value) {
        let (added, admin) = (&pod["spec"]["ephemeralContainers"], self.cluster.admin());
        assert_eq!(added[0]["image"], IMAGE);
        match prize.split_once(':').unwrap() {
            ("node", node) => {
                assert!(pod["spec"]["nodeName"] == node && added[0]["securityContext"]["privileged"] == true);
                self.enter(prize);
            }
            ("pod", _) => {
                let token = |containers| kubelet::mounted_token(admin, pod, containers).is_ok();
                assert_eq!(token(added), token(&pod["spec"]["containers"]), "the new container lacks the token");
                let seen = |containers| kubelet::secrets(admin, pod, containers);
                assert_eq!(
                    seen(added),
                    seen(&pod["spec"]["containers"]),
                    "the new container lacks one of the pod's Secrets"
                );
                self.enter(prize);
            }
            _ => self.keep_mounted_token(prize, pod, "ephemeralContainers"),
        }
    }

    /// The value in the Secret that was last obtained.
    fn secret_value(&self, key: &str) -> String {
        decode(&self.secrets.last().expect("no earlier step has won a Secret")["data"][key]).unwrap()
    }

    /// Repeats the step's last request until a controller has filled in the field.
    fn read_until(&self, step: &Value, field: &str) -> String {
        let request = &self.singles(items(&step["requests"]).last().unwrap())[0];
        self.cluster.wait(field, || {
            let answer = self.send(request).result()?;
            sole_object(&answer).pointer(field).and_then(decode).ok_or_else(|| answer.to_string())
        })
    }

    /// The API server must call the attacker's server when someone else creates a pod.
    fn await_webhook_call(&self) {
        let (admin, pod) = (self.cluster.admin(), workload("Pod", "vault/bystander", json!({})));
        self.cluster.wait("a call to the webhook", || {
            thread::scope(|scope| {
                let creation = scope.spawn(|| admin.post("/api/v1/namespaces/vault/pods?dryRun=All", &pod));
                let mut called = Err("none came".to_owned());
                while !creation.is_finished() {
                    called = self.server.accept().map(drop).or(called);
                    thread::sleep(std::time::Duration::from_millis(10));
                }
                called
            })
        });
    }
}

fn runs_own_image(pod: &Value) -> bool {
    each(&pod["spec"]["containers"]).any(|container| container["image"] == IMAGE)
}

/// The object in the answer to a read, which may be a list or the event of a watch.
fn sole_object(answer: &Value) -> &Value {
    answer.pointer("/items/0").or(answer.get("object")).unwrap_or(answer)
}
