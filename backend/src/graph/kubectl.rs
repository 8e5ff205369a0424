//! Spells a request as a line for a POSIX shell. Every word that comes from the cluster is quoted.

use serde_json::json;
use strum::VariantArray;

use crate::admission::request::PLACEHOLDERS;
use crate::admission::{PatchType, Request};
use crate::cluster::Kind;
use crate::rbac::{Resource, Verb};

pub fn line(request: &Request) -> String {
    let command = command(request);
    match &request.each_node_but {
        Some(held) => {
            let others = word(&format!("metadata.name!={held}"));
            let list = format!("kubectl get nodes --field-selector {others} -o jsonpath='{{.items[*].metadata.name}}'");
            format!("for NODE in $({list}); do {command}; done")
        }
        None => command,
    }
}

fn command(request: &Request) -> String {
    let persona = request.impersonate.iter().flat_map(|persona| {
        let groups = persona.groups.iter().map(|group| format!(" {}", word(&format!("--as-group={group}"))));
        [format!(" {}", word(&format!("--as={}", persona.user)))].into_iter().chain(groups)
    });
    let kubectl = format!("kubectl{}", persona.collect::<String>());
    let (path, body) = (word(&request.path()), request.body.as_ref().map(|body| word(&body.to_string())));
    let namespace = request.namespace.iter().filter(|_| request.resource.name != "namespaces");
    let namespace: String = namespace.map(|namespace| format!(" -n {}", word(namespace))).collect();
    let name = request.name.as_deref().unwrap_or_default();
    let group = if request.resource.group.is_empty() { String::new() } else { format!(".{}", request.resource.group) };
    let object = format!("{}{namespace}", word(&format!("{}{group}/{name}", request.resource.name)));
    let subresource = match request.resource.subresource {
        "" => String::new(),
        subresource => format!(" --subresource {subresource}"),
    };
    let patch_type = request.patch_type;
    match (request.verb, body) {
        _ if matches!(request.resource.subresource, "exec" | "attach") => {
            let container = request.query.iter().find(|(key, _)| *key == "container").map(|(_, name)| word(name));
            let shell = if request.resource.subresource == "exec" { " -- sh" } else { "" };
            let container = container.map(|container| format!(" -c {container}")).unwrap_or_default();
            format!("{kubectl} {} -it {object}{container}{shell}", request.resource.subresource)
        }
        (Verb::Patch, Some(body)) if patch_type == PatchType::Apply => {
            format!("printf %s {body} | {kubectl} apply --server-side{namespace} -f -")
        }
        (Verb::Patch, Some(body)) => {
            let options = format!("{subresource} --type {patch_type} -p {body} -o json");
            match reference(request).filter(|_| request.blind) {
                Some(reference) => format!("printf %s {reference} | {kubectl} patch -f -{namespace}{options}"),
                None => format!("{kubectl} patch {object}{options}"),
            }
        }
        (Verb::Update, Some(body)) => {
            let scale = if request.resource.subresource == "scale" { subresource.as_str() } else { "" };
            format!(
                "{kubectl} get {object}{scale} -o json | kubectl patch --local -f - --type {patch_type} -p {body} -o json \
                 | {kubectl} replace --raw {path} -f -"
            )
        }
        (Verb::Create, Some(body)) => format!("printf %s {body} | {kubectl} create --raw {path} -f -"),
        (Verb::Create, None) => format!("{kubectl} create --raw {path} -f /dev/null"),
        (Verb::Delete | Verb::DeleteCollection, _) => format!("{kubectl} delete --raw {path}"),
        _ => format!("{kubectl} get --raw {path}"),
    }
}

/// A manifest that only names the request's object. Given one, `kubectl patch` does not fetch the object first.
fn reference(request: &Request) -> Option<String> {
    let Resource { group, name: plural, .. } = request.resource;
    let kind = match plural {
        "certificatesigningrequests" => "CertificateSigningRequest".to_owned(),
        "mutatingwebhookconfigurations" => "MutatingWebhookConfiguration".to_owned(),
        _ => Kind::VARIANTS.iter().find(|&&kind| Resource::of(kind) == request.resource.sub(""))?.to_string(),
    };
    let version = if group.is_empty() { request.version.to_owned() } else { format!("{group}/{}", request.version) };
    Some(word(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": request.name}}).to_string()))
}

/// Quotes the text, but for its placeholders, which become the shell's variables of the same name.
fn word(text: &str) -> String {
    let first = PLACEHOLDERS.iter().filter_map(|name| Some((text.find(name)?, *name))).min();
    match first {
        Some((at, name)) => {
            let part = |part: &str| if part.is_empty() { String::new() } else { word(part) };
            format!("{}\"{name}\"{}", part(&text[..at]), part(&text[at + name.len()..]))
        }
        None if !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./:=@".contains(&b)) => {
            text.to_owned()
        }
        None => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_reads_each_word_back_as_it_was() {
        for text in ["plain", "a b", "it's", "$(reboot)", "`id`", "a;b|c&d", "\"q\"", "", "${HOME}", "back\\slash"] {
            let echoed = std::process::Command::new("sh").args(["-c", &format!("printf %s {}", word(text))]).output();
            assert_eq!(String::from_utf8(echoed.unwrap().stdout).unwrap(), text);
        }
    }

    #[test]
    fn a_placeholder_becomes_a_variable() {
        assert_eq!(word("{\"name\":\"${NODE}\"}"), r#"'{"name":"'"${NODE}"'"}'"#);
    }
}
