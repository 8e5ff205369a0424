//! Takes what was found into a cluster.

use strum::VariantArray;

use super::ImportError;
use super::sink::Found;
use crate::cluster::{Draft, Kind, Object, Overlay};

pub fn object(overlay: &mut Overlay, Found { text, kind, api_version, origin }: Found) -> Result<(), ImportError> {
    let api_version = api_version.as_deref();
    let draft = Draft { text: &text, kind: &kind, api_version, origin: origin.clone(), shared_spec: None };
    let object = overlay.add(draft).map_err(|cause| ImportError::at(&origin, cause))?;
    let warning = if object.shared_spec.is_none() { mistyped(object) } else { None };
    overlay.warnings.extend(warning);
    Ok(())
}

/// Reports what was surely meant as a built-in kind. A custom resource may share its name, but has a group of its own,
/// with a dot in it.
fn mistyped(Object { key, origin, .. }: &Object) -> Option<String> {
    let kind = Kind::VARIANTS.iter().find(|&kind| key.kind.eq_ignore_ascii_case(kind.into()))?;
    let is_custom = key.group.contains('.') && kind.group() != &*key.group;
    (key.typed_kind().is_none() && !is_custom).then(|| {
        let (file, line, api_version) = (&origin.file, origin.line, kind.api_version());
        format!("{file}, line {line}: {key} is not analysed; expected `apiVersion: {api_version}` and `kind: {kind}`")
    })
}
