//! Kubernetes' named formats, such as `format.dns1123Label()`.

use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::url::Url;
use crate::admission::lang::cel::re2::go_regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "camelCase")]
pub enum Format {
    Dns1123Label,
    Dns1123Subdomain,
    Dns1035Label,
    Dns1123LabelPrefix,
    Dns1123SubdomainPrefix,
    Dns1035LabelPrefix,
    QualifiedName,
    LabelValue,
    Uri,
    Uuid,
    Byte,
    Date,
    Datetime,
}

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

impl Format {
    pub fn accepts(self, text: &str) -> bool {
        let fits = |longest: usize, pattern: &str| {
            text.len() <= longest && go_regex(&format!("^({pattern})$")).is_ok_and(|regex| regex.is_match(text))
        };
        // A generated suffix follows a prefix, which may therefore end in a hyphen.
        let completed =
            || text.strip_suffix('-').filter(|rest| !rest.is_empty()).map_or(text.into(), |rest| format!("{rest}a"));
        match self {
            Self::Dns1123Label => fits(63, LABEL),
            Self::Dns1123Subdomain => fits(253, &format!(r"{LABEL}(\.{LABEL})*")),
            Self::Dns1035Label => fits(63, "[a-z]([-a-z0-9]*[a-z0-9])?"),
            Self::Dns1123LabelPrefix => Self::Dns1123Label.accepts(&completed()),
            Self::Dns1123SubdomainPrefix => Self::Dns1123Subdomain.accepts(&completed()),
            Self::Dns1035LabelPrefix => Self::Dns1035Label.accepts(&completed()),
            Self::QualifiedName => {
                let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
                prefix.is_none_or(|prefix| Self::Dns1123Subdomain.accepts(prefix))
                    && !name.is_empty()
                    && Self::LabelValue.accepts(name)
            }
            Self::LabelValue => fits(63, "(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?"),
            Self::Uri => Url::parse(&Rc::from(text)).is_some(),
            Self::Uuid => fits(36, "[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}"),
            Self::Byte => !text.is_empty() && BASE64_STANDARD.decode(text).is_ok(),
            Self::Date => fits(10, r"\d{4}-\d\d-\d\d") && text.parse::<jiff::civil::Date>().is_ok(),
            Self::Datetime => text.contains(['T', 't']) && text.parse::<jiff::Timestamp>().is_ok(),
        }
    }
}
