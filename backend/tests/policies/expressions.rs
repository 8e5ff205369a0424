//! What CEL expressions give. `api_server` puts the same ones to Kubernetes.

use serde_json::{Value, json};

use super::{admit, pod, policy, policy_binding, said, with_labels};
use crate::objects::{binding, container, labelled, role};

pub const CALLER: &str = "user:alice";

/// Each is true of the sample.
const TRUE: &[&str] = &[
    // Presence, optionals and errors that do not matter
    "has(object.spec.hostPID) && !has(object.spec.hostIPC) && !has(object.metadata.name.x) && !has(oldObject.spec)",
    "object.spec.?hostIPC.orValue(true) && object.?spec.hostPID.orValue(false) && oldObject == null",
    "object.metadata.labels[?'tier'].optMap(t, t + '!').value() == 'gold!'",
    "object.?nothing.or(object.?kind).optFlatMap(k, optional.ofNonZeroValue(k)) == optional.of('Pod')",
    "[?object.?nothing, ?object.?kind] == ['Pod'] && {?'a': object.?nothing}.size() == 0",
    "!object.spec.containers[?5].hasValue() && [1, 2].first().value() == 1 && optional.unwrap([optional.of(1)]) == [1]",
    "(object.nothing || true) && !(object.nothing && false)",
    "object.spec.containers.exists(c, c.resources.limits.cpu == '500m')",
    // Comprehensions
    "object.spec.containers.map(c, c.name) == ['main', 'side'] && object.spec.containers.exists_one(c, c.name == 'side')",
    "[1, 2, 3].map(n, n > 1, n * 2) == [4, 6] && object.metadata.labels.filter(k, k.startsWith('ti')) == ['tier']",
    "object.metadata.labels.exists(k, v, k == 'tier' && v == 'gold') && [5, 6].all(i, n, n == i + 5)",
    "[5, 6].transformList(i, n, i > 0, n + i) == [7] && {'a': 1}.transformMap(k, v, v + 1) == {'a': 2}",
    "['a', 'b'].transformMapEntry(i, s, {s: i}) == {'a': 0, 'b': 1} && [1, 1].existsOne(i, n, i == n)",
    // Numbers, types and time
    "dyn(1) == 1.0 && 1 < 1.5 && 2u > 1 && 7 / 2 == 3 && -7 % 2 == -1 && int('12') == 12 && string(1.5) == '1.5'",
    "type(object.spec.hostPID) == bool && type(object.kind) == string && type(object.spec) == map && type([1]) == list",
    "duration('1h30m') > duration('5000s') && timestamp('2024-02-29T00:00:00Z').getDayOfYear() == 59",
    "timestamp('2024-01-01T00:00:00Z') + duration('24h') == timestamp('2024-01-02T00:00:00Z')",
    // Strings and patterns
    "'Ab c'.lowerAscii().split(' ').join('-') == 'ab-c' && ' é '.trim().size() == 1 && 'abc'.charAt(1) == 'b'",
    "'abab'.replace('a', 'x', 1).substring(0, 3) == 'xba' && 'abab'.lastIndexOf('a') == 2",
    "'%s has %d'.format([object.kind, 2]) == 'Pod has 2' && strings.quote('a') == '\"a\"'",
    r"'a1 b22'.findAll('\\d+') == ['1', '22'] && 'a1 b22'.findAll('[a-z]', 1) == ['a'] && 'ab'.find('\\d') == ''",
    r"!'é'.matches('\\w') && '{a}'.matches('^{a}$') && object.metadata.name.matches('^[\\w.-]{1,253}$')",
    // Lists and sets
    "[1, 2, 2].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && ['a', 'b'].max() == 'b' && [1, 2].indexOf(3) == -1",
    "sets.contains([1, 2], [2]) && sets.equivalent([1, 1, 2], [2, 1]) && !sets.intersects([1], [2])",
    "'tier' in object.metadata.labels && !('x' in ['y'])",
    // Quantities
    "quantity(object.spec.containers[1].resources.limits.cpu).isLessThan(quantity('1')) && quantity('1Gi') == quantity('1024Mi')",
    "quantity('1.5k').asInteger() == 1500 && !quantity('1000m').isInteger() && quantity('2e3').compareTo(quantity('2k')) == 0",
    "quantity('1Ki').add(1).sub(quantity('25')).asApproximateFloat() == 1000.0 && sign(quantity('-1n')) == -1",
    "isQuantity('1.5Gi') && isQuantity('.5') && !isQuantity('1K') && !isQuantity('') && !isQuantity('1 Gi')",
    // URLs and addresses
    "url('https://me@Example.com:443/a b?x=1&x=2').getHost() == 'Example.com:443' && url('https://[::1]:80/').getHostname() == '::1'",
    "url('https://e.com/a b').getEscapedPath() == '/a%20b' && url('/p?x=1&x=2').getQuery() == {'x': ['1', '2']}",
    "url('HTTPS://e.com').getScheme() == 'https' && url('https://e.com').getPort() == '' && url('https://e.com').getEscapedPath() == ''",
    "isURL('/path') && !isURL('path') && !isURL('https://a:b:c/') && !isURL('https://a b/')",
    "ip('10.0.0.1').family() == 4 && ip('::1').isLoopback() && ip('10.0.0.1').isGlobalUnicast() && ip('ff02::1').isLinkLocalMulticast()",
    "!isIP('::ffff:1.2.3.4') && !isIP('01.2.3.4') && !ip.isCanonical('2001:DB8::1') && string(ip('::0')) == '::'",
    "cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/16').containsCIDR('10.0.0.0/8') && !isCIDR('10.0.0.0/33')",
    "cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8') && cidr('10.0.0.1/8').ip() == ip('10.0.0.1') && cidr('::/0').prefixLength() == 0",
    // Formats and versions
    "!format.dns1123Label().validate('a-1').hasValue() && format.dns1035Label().validate('1a').hasValue()",
    "!format.dns1123LabelPrefix().validate('a-').hasValue() && !format.named('nothing').hasValue()",
    "!format.qualifiedName().validate('a.b/C_d').hasValue() && format.named('labelValue').value().validate('-').hasValue()",
    "format.date().validate('2023-02-29').hasValue() && !format.datetime().validate('2024-01-01T00:00:00Z').hasValue()",
    "semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0')) && semver('1.2.3').minor() == 2",
    "!isSemver('v1.2') && semver('v01.2', true) == semver('1.2.0')",
    // The request, and the authorizer
    "request.operation == 'CREATE' && request.namespace == 'team' && request.userInfo.username == 'alice' && !has(request.subResource)",
    "namespaceObject.metadata.labels.stage == 'test' && request.resource.resource == 'pods'",
    "authorizer.requestResource.check('create').allowed() && !authorizer.requestResource.check('delete').allowed()",
    "!authorizer.group('').resource('pods').namespace('vault').check('create').allowed() && !authorizer.path('/logs').check('get').errored()",
    "authorizer.serviceAccount('team', 'reader').group('').resource('secrets').namespace('team').name('s').check('get').allowed()",
];

/// Each is an error, which the failure policy turns into a refusal.
const ERRORS: &[&str] = &[
    "object.spec.hostIPC == false",
    "oldObject.spec.hostPID == true",
    "request.subResource == ''",
    "object.spec.containers[2].name == ''",
    "object.nothing || false",
    "object.spec.containers.all(c, c.resources.limits.cpu == '500m')",
    "object.metadata.name > 1",
    "object.spec.hostPID.startsWith('t')",
    "object.?nothing.value() == 1",
    "9223372036854775807 + object.spec.containers.size() > 0",
    "1 / (object.spec.containers.size() - 2) == 0",
    "int(object.kind) == 0",
    "quantity(object.kind).isInteger()",
    "quantity('500m').asInteger() == 0",
    "ip(object.kind).isLoopback()",
    "[1].filter(n, n > 1).min() == 0",
];

/// The policies, each bound to the pods that have its name as their label `case`, and what the expressions look at.
pub fn cluster() -> Vec<Value> {
    let mut objects = vec![
        labelled("Namespace", "team", json!({"stage": "test"})),
        role("maker", &["create pods"]),
        binding("team/maker", "maker", CALLER),
        role("reader", &["get secrets"]),
        binding("team/reader", "reader", "sa:team/reader"),
    ];
    for (name, expression, _) in cases() {
        let selector = json!({"matchResources": {"objectSelector": {"matchLabels": {"case": name}}}});
        objects.extend([policy(&name, expression, json!({})), policy_binding(&name, selector)]);
    }
    objects
}

/// Each one's name, its expression, and whether it is true.
pub fn cases() -> impl Iterator<Item = (String, &'static str, bool)> {
    let all = TRUE.iter().map(|text| (*text, true)).chain(ERRORS.iter().map(|text| (*text, false)));
    all.enumerate().map(|(index, (expression, holds))| (format!("case-{index}"), expression, holds))
}

pub fn sample(case: &str) -> Value {
    let side = container(json!({"name": "side", "resources": {"limits": {"cpu": "500m"}}}));
    let sample = pod("team/sample", json!({"hostPID": true, "containers": [container(json!({})), side]}));
    with_labels(sample, json!({"tier": "gold", "case": case}))
}

#[test]
fn expressions_are_true_or_errors_as_in_kubernetes() {
    let samples: Vec<Value> = cases().map(|(name, ..)| sample(&name)).collect();
    let answers = admit(&cluster(), &samples, &["--as", CALLER]);
    let wrong = cases().zip(&answers).filter_map(|((name, expression, holds), answer)| {
        let said = said(answer, &name);
        let is_right =
            if holds { said == "pass: " } else { said.starts_with("fail") && said.contains("resulted in error") };
        (!is_right).then(|| format!("{expression}\n  {said}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

/// The API server of the other test takes no new policy with these yet.
#[test]
fn the_newest_list_functions_are_known() {
    let expressions = [
        "[[1], [2, 1]].flatten().distinct().reverse() == [2, 1] && [3, 1, 2].sort().slice(0, 2) == [1, 2]",
        "['bb', 'a'].sortBy(s, s.size()) == ['a', 'bb'] && lists.range(3) == [0, 1, 2]",
    ];
    let cluster = [policy("lists", &expressions.join(" && "), json!({}))];
    assert_eq!(said(&admit(&cluster, &[sample("lists")], &[])[0], "lists"), "pass: ");
}
