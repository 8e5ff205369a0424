//! Detects whether the API server runs the Node authorizer and the NodeRestriction admission plugin.

use crate::model::{Cluster, ControlPlane};

/// Whether a component of the API server is on, and how that is known.
pub struct Detected {
    pub on: bool,
    pub because: String,
}

impl Detected {
    pub fn node_restriction(cluster: &Cluster, given: Option<bool>) -> Self {
        let flag = cluster.control_plane.flags.lists("enable-admission-plugins", "NodeRestriction");
        Self::new(&cluster.control_plane, given, cluster.collection().node_restriction, flag)
    }

    pub fn node_authorizer(cluster: &Cluster, given: Option<bool>) -> Self {
        // With a configuration file, the flags do not say which authorizers run.
        let flags = &cluster.control_plane.flags;
        let flag = if flags.has("authorization-config") { None } else { flags.lists("authorization-mode", "Node") };
        Self::new(&cluster.control_plane, given, cluster.collection().node_authorizer, flag)
    }

    /// `given` is the user's option, `probe` what the collector found, and `flag` what an API server's pod shows.
    fn new(control_plane: &ControlPlane, given: Option<bool>, probe: Option<bool>, flag: Option<(bool, &str)>) -> Self {
        let (on, because) = match (given, probe, flag, control_plane.platform) {
            (Some(on), ..) => (on, "as set by an option".to_owned()),
            // A probe reaches one API server, and an attacker may use another.
            (_, _, Some((on @ false, pod)), _) | (_, None, Some((on, pod)), _) => {
                (on, format!("as the arguments of the pod kube-system/{pod} show"))
            }
            (_, Some(on), ..) => (on, "as the collector's probe of the API server found".to_owned()),
            (.., Some(platform)) => (true, format!("as on every {platform} cluster")),
            _ => (true, "by assumption: the snapshot does not show the API server's arguments".to_owned()),
        };
        Self { on, because }
    }
}
