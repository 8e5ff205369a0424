//! The fields that are read of a Service.

use serde::Deserialize;

use crate::model::selector::Labels;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub spec: ServiceSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub r#type: String,
    pub selector: Labels,
    #[serde(rename = "externalIPs")]
    pub external_ips: Vec<String>,
}
