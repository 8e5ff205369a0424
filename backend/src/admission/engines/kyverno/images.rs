//! The variable `images`, which lists the images of a pod or a controller.

use serde_json::{Map, Value, json};

use crate::admission::builtin::pod_standards::CONTAINER_LISTS;
use crate::admission::lang::jmespath::image::Image;
use crate::model::Kind;

/// Where an object of the kind has its pod: at the top, or in a template.
pub fn pod_pointer(kind: &str) -> Option<&'static str> {
    match kind.parse().ok()? {
        Kind::Pod => Some(""),
        kind => kind.template_pointer(),
    }
}

/// By the list that a container is in, and then by its name.
pub fn of(object: &Value, default_registry: &str) -> Map<String, Value> {
    let Some(pod) = object["kind"].as_str().and_then(pod_pointer) else { return Map::new() };
    let listed = |list: &str| {
        let pointer = format!("{pod}/spec/{list}");
        let containers = object.pointer(&pointer)?.as_array()?.iter().enumerate();
        let described = containers.filter_map(|(index, container)| {
            let image = Image::parse(container["image"].as_str()?, default_registry);
            Some((container["name"].as_str()?.to_owned(), image.describe(&format!("{pointer}/{index}/image"))))
        });
        let images: Map<_, _> = described.collect();
        (!images.is_empty()).then(|| (list.to_owned(), json!(images)))
    };
    CONTAINER_LISTS.into_iter().filter_map(listed).collect()
}
