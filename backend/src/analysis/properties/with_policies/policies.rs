//! Chooses a cluster's policies: their engines, their scopes and their rules.

use fastrand::Rng;
use serde_json::Value;

use super::kyverno::{self, Mutation};
use super::names::{self, NameTest, pick};
use super::rules::{Denies, Exemption, Rule};
use super::scopes::{self, Field, Scope};
use super::{gatekeeper, validating_policy};

#[derive(Clone, Copy)]
enum Engine {
    /// A ValidatingAdmissionPolicy.
    Cel,
    Kyverno,
    Gatekeeper,
}

/// What a cluster's first policy is about.
#[derive(Clone, Copy)]
enum Topic {
    Exempts(Engine, &'static Scope, Field),
    OwnNode,
    /// The user is exempt, and has the same permissions as identities that are not.
    ExemptUser(Engine),
    /// These three are on role bindings, which are quick to analyse. They make a step open, possible and blocked.
    ExemptName(Engine),
    Unsolved(Engine),
    NoExemption(Engine),
    Mutation,
    Random,
}

/// The seeds take these in turn, so that a few clusters are enough to have one of each.
const TOPICS: [Topic; 28] = [
    Topic::Exempts(Engine::Cel, &scopes::PODS, Field::NodeName),
    Topic::Exempts(Engine::Cel, &scopes::NODES, Field::Name),
    Topic::Exempts(Engine::Cel, &scopes::EXEC, Field::Name),
    Topic::Exempts(Engine::Cel, &scopes::EVICTIONS, Field::Name),
    Topic::ExemptName(Engine::Cel),
    Topic::Exempts(Engine::Cel, &scopes::TOKENS, Field::UserName),
    Topic::Exempts(Engine::Cel, &scopes::PODS, Field::ServiceAccount),
    Topic::Exempts(Engine::Cel, &scopes::POD_BINDINGS, Field::AnyString),
    Topic::Exempts(Engine::Kyverno, &scopes::POD_UPDATES, Field::Image),
    Topic::ExemptName(Engine::Kyverno),
    Topic::Exempts(Engine::Kyverno, &scopes::EXEC, Field::Namespace),
    Topic::ExemptName(Engine::Gatekeeper),
    Topic::Exempts(Engine::Gatekeeper, &scopes::NODES, Field::Group),
    Topic::Unsolved(Engine::Cel),
    Topic::Unsolved(Engine::Kyverno),
    Topic::Unsolved(Engine::Gatekeeper),
    Topic::OwnNode,
    Topic::Mutation,
    Topic::Exempts(Engine::Cel, &scopes::CONTROLLERS, Field::Tier),
    Topic::Exempts(Engine::Cel, &scopes::PODS, Field::Secret),
    Topic::Random,
    Topic::Random,
    Topic::Random,
    Topic::Random,
    Topic::NoExemption(Engine::Gatekeeper),
    Topic::NoExemption(Engine::Kyverno),
    Topic::ExemptUser(Engine::Cel),
    Topic::ExemptUser(Engine::Kyverno),
];

const POD_SCOPES: [&Scope; 3] = [&scopes::PODS, &scopes::PODS, &scopes::CONTROLLERS];
const OTHER_SCOPES: [&Scope; 9] = [
    &scopes::NODES,
    &scopes::NODES,
    &scopes::ROLE_BINDINGS,
    &scopes::POD_BINDINGS,
    &scopes::EXEC,
    &scopes::POD_UPDATES,
    &scopes::EVICTIONS,
    &scopes::POD_DELETIONS,
    &scopes::TOKENS,
];

pub struct Policy {
    pub scope: &'static Scope,
    /// With its binding, or with its engine's configuration.
    pub objects: Vec<Value>,
    pub exempts_the_user: bool,
}

pub fn generate(rng: &mut Rng, seed: u64) -> Vec<Policy> {
    let mut policies = vec![on_topic(rng, TOPICS[seed as usize % TOPICS.len()], "policy0")];
    let is_first_of_its_topic = seed < TOPICS.len() as u64;
    for number in 1..=rng.u8(1..=2) {
        // Policies on new pods are the slow ones to analyse, so the first seeds have no more than their topics need.
        let is_on_pods = !is_first_of_its_topic && rng.u8(..8) == 0;
        let scope = if is_on_pods { pick(rng, &POD_SCOPES) } else { pick(rng, &OTHER_SCOPES) };
        let engine = pick(rng, &[Engine::Cel, Engine::Cel, Engine::Cel, Engine::Kyverno]);
        let policy = write(engine, &format!("policy{number}"), &Rule::generate(rng, scope));
        // A second denial of the same requests would hide what the topic's policy decides.
        if !is_first_of_its_topic || scope.resources != policies[0].scope.resources {
            policies.push(policy);
        }
    }
    policies
}

fn on_topic(rng: &mut Rng, topic: Topic, name: &str) -> Policy {
    let (engine, scope, exemption) = match topic {
        Topic::Exempts(engine, scope, field) => (engine, scope, Exemption::by_field(rng, scope, field)),
        Topic::OwnNode => (Engine::Cel, &scopes::NODES, Exemption::OwnNode),
        Topic::ExemptUser(engine) => {
            let exemption = Exemption::If(Field::UserName, NameTest::Equals(names::USER.to_owned()));
            let rule = Rule::with_exemptions(rng, &scopes::ROLE_BINDINGS, vec![exemption]);
            return Policy { exempts_the_user: true, ..write(engine, name, &rule) };
        }
        Topic::ExemptName(engine) => {
            (engine, &scopes::ROLE_BINDINGS, Exemption::If(Field::Name, names::ACCOUNTS.test(rng)))
        }
        Topic::NoExemption(engine) => {
            return write(engine, name, &Rule::with_exemptions(rng, &scopes::ROLE_BINDINGS, Vec::new()));
        }
        Topic::Unsolved(engine) => (engine, &scopes::ROLE_BINDINGS, Exemption::Unsolved),
        Topic::Mutation => {
            return Policy { scope: &scopes::PODS, objects: mutation(rng, name), exempts_the_user: false };
        }
        Topic::Random => {
            let engine = pick(rng, &[Engine::Cel, Engine::Cel, Engine::Kyverno, Engine::Gatekeeper]);
            let scope = pick(rng, &POD_SCOPES);
            return write(engine, name, &Rule::generate(rng, scope));
        }
    };
    write(engine, name, &Rule::with_exemptions(rng, scope, vec![exemption]))
}

fn write(engine: Engine, name: &str, rule: &Rule) -> Policy {
    let objects = match engine {
        Engine::Cel => validating_policy::objects(name, rule),
        Engine::Kyverno => [kyverno::installation(), vec![kyverno::validating_policy(name, rule)]].concat(),
        Engine::Gatekeeper => [gatekeeper::objects(name, rule), vec![gatekeeper::installation()]].concat(),
    };
    Policy { scope: rule.scope, objects, exempts_the_user: false }
}

/// A Kyverno mutation, with the ValidatingAdmissionPolicy that makes it decide a status.
fn mutation(rng: &mut Rng, name: &str) -> Vec<Value> {
    let scope = &scopes::PODS;
    let mut objects = kyverno::installation();
    let mutation = match rng.u8(..5) {
        0 => Mutation::UseDefaultAccount,
        1 | 2 => {
            let rule = Rule { scope, denies: Denies::HostAccessButPrivileged, exemptions: Vec::new() };
            objects.extend(validating_policy::objects(name, &rule));
            Mutation::DropPrivileged
        }
        _ => {
            let (value, test) = match rng.u8(..3) {
                0 => ("{{ request.namespace }}".to_owned(), names::NAMESPACES.test(rng)),
                1 => ("{{ request.object.spec.nodeName || 'none' }}".to_owned(), names::NODES.test(rng)),
                _ => (names::TIERS.any(rng), names::TIERS.test(rng)),
            };
            let exemptions = vec![Exemption::If(Field::Tier, test)];
            let denies = pick(rng, &[Denies::Everything, Denies::HostAccess]);
            objects.extend(validating_policy::objects(name, &Rule { scope, denies, exemptions }));
            Mutation::SetTier(value)
        }
    };
    let exemptions = if rng.bool() { vec![Exemption::generate(rng, scope)] } else { Vec::new() };
    objects.push(kyverno::mutating_policy(name, &mutation, &exemptions));
    objects
}
