//! Spells a request as a line for a POSIX shell. Every word that comes from the cluster is quoted.

use serde_json::json;
use strum::VariantArray;

use crate::admission::request::api_request::{EACH_NODE, NEW_POD, PLACEHOLDERS};
use crate::admission::{PatchType, Request};
use crate::authz::{Resource, Verb};
use crate::model::{Kind, RBAC_GROUP};

pub fn line(request: &Request) -> String {
    let command = command(request);
    match &request.each_node_but {
        Some(held) => {
            let held = held.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            let others = literal(&format!("metadata.name!={held}"));
            let list = format!("kubectl get nodes --field-selector {others} -o jsonpath='{{.items[*].metadata.name}}'");
            format!("for NODE in $({list}); do {command}; done")
        }
        None => command,
    }
}

fn command(request: &Request) -> String {
    let impersonated = request.impersonate.iter().flat_map(|impersonated| {
        let groups = impersonated.groups.iter().map(|group| format!(" {}", literal(&format!("--as-group={group}"))));
        [format!(" {}", literal(&format!("--as={}", impersonated.user)))].into_iter().chain(groups)
    });
    let kubectl = format!("kubectl{}", impersonated.collect::<String>());
    let path = word(&request.path(), name_placeholder(request));
    let body = request.body.as_ref().map(|body| word(&body.to_string(), &body_placeholders(request)));
    let namespace = request.namespace.iter().filter(|_| request.resource.name != "namespaces");
    let namespace: String = namespace.map(|namespace| format!(" -n {}", literal(namespace))).collect();
    let name = request.name.as_deref().unwrap_or_default();
    let group = if request.resource.group.is_empty() { String::new() } else { format!(".{}", request.resource.group) };
    // After its type, a name that begins with a dash is no option.
    let object = word(&format!("{}{group}/{name}", request.resource.name), name_placeholder(request)) + &namespace;
    let subresource = match request.resource.subresource {
        "" => String::new(),
        subresource => format!(" --subresource {subresource}"),
    };
    let patch_type = request.patch_type;
    match (request.verb, body) {
        _ if matches!(request.resource.subresource, "exec" | "attach") => {
            let container = request.query.iter().find(|(key, _)| *key == "container").map(|(_, name)| literal(name));
            let words: Vec<String> = request.command().map(literal).collect();
            let shell = if words.is_empty() { String::new() } else { format!(" -- {}", words.join(" ")) };
            let terminal = if request.query.iter().any(|(key, _)| *key == "stdin") { " -it" } else { "" };
            let container = container.map(|container| format!(" -c {container}")).unwrap_or_default();
            format!("{kubectl} {}{terminal} {object}{container}{shell}", request.resource.subresource)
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
    let manifest = json!({"apiVersion": version, "kind": kind, "metadata": {"name": request.name}});
    Some(word(&manifest.to_string(), name_placeholder(request)))
}

/// Only a node or a pod is ever named by a placeholder. A role may really be called `${IMAGE}`.
fn name_placeholder(request: &Request) -> &'static [&'static str] {
    match request.resource.name {
        "nodes" => &[EACH_NODE],
        "pods" => &[NEW_POD],
        _ => &[],
    }
}

fn body_placeholders(request: &Request) -> Vec<&'static str> {
    let is_used = |name: &&str| *name != EACH_NODE || request.each_node_but.is_some();
    PLACEHOLDERS.into_iter().filter(is_used).filter(|_| request.resource.group != RBAC_GROUP).collect()
}

/// Quotes the text, but for these placeholders, which become the shell's variables of the same name.
fn word(text: &str, placeholders: &[&str]) -> String {
    match placeholders.iter().filter_map(|name| Some((text.find(name)?, *name))).min() {
        Some((at, name)) => {
            let part = |part: &str| if part.is_empty() { String::new() } else { word(part, placeholders) };
            format!("{}\"{name}\"{}", part(&text[..at]), part(&text[at + name.len()..]))
        }
        None => literal(text),
    }
}

/// One word that a shell reads back as the text. It holds no line break and no control character, since a terminal
/// would act on those when the line is shown or pasted, whatever quotes stand round them.
pub fn literal(text: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_./:=@".contains(c);
    let is_visible = |c: char| c == ' ' || c.is_ascii_graphic() || c.is_alphanumeric();
    // zsh expands a word that begins with `=`.
    if !text.is_empty() && text.chars().all(is_bare) && !text.starts_with('=') {
        return text.to_owned();
    }
    if text.chars().all(is_visible) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    // A command substitution drops the line breaks at its end. `$'\n'` can spell those, but not in older shells.
    let start = text.trim_end_matches('\n');
    let spell = |byte: u8| match byte {
        b' '..=b'~' if !br#"\'"!"#.contains(&byte) => char::from(byte).to_string(),
        _ => format!(r"\0{byte:03o}"),
    };
    let spelled: String = start.bytes().map(spell).collect();
    format!("\"$(printf %b '{spelled}')\"{}", r"$'\n'".repeat(text.len() - start.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_back(shell: &str, text: &str) {
        let word = literal(text);
        assert!(!word.contains(|c: char| c.is_control() || c == '\u{202e}'), "{word:?}");
        let echoed = std::process::Command::new(shell).args(["-c", &format!("printf '[%s]' {word}")]).output();
        assert_eq!(String::from_utf8(echoed.unwrap().stdout).unwrap(), format!("[{text}]"));
    }

    #[test]
    fn the_shell_reads_each_word_back_as_it_was() {
        let plain =
            ["plain", "a b", "it's", "$(echo x)", "`id`", "a;b|c&d", "\"q\"", "", "${NODE}", "back\\slash", "é"];
        for text in plain {
            read_back("sh", text);
            read_back("sh", &format!("-n\n\u{1b}[2J{text}\r\u{9b}1\u{202e}%s\\c!"));
        }
        read_back("bash", "ends\n\n");
    }

    #[test]
    fn a_placeholder_becomes_a_variable() {
        assert_eq!(word("{\"name\":\"${NODE}\"}", &[EACH_NODE]), r#"'{"name":"'"${NODE}"'"}'"#);
    }
}
