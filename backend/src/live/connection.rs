//! Finds the cluster and the credential, as `kubectl` does.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::{Client, LiveError};

pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// How long one answer may take.
    pub timeout: Duration,
}

impl Connection {
    pub async fn open(self) -> Result<Client, LiveError> {
        let kubeconfig = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Err(error) if self.is_in_a_pod(&error) => {
                return Client::new(Config::incluster()?, None, Vec::new(), self.timeout);
            }
            read => read.map_err(unusable)?,
        };
        let files = self.files(&kubeconfig);
        let name = self.context.or_else(|| kubeconfig.current_context.clone()).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| LiveError::Kubeconfig("it has no current context: give `--context`".into()))?;
        let Some(context) = kubeconfig.contexts.iter().find(|context| context.name == name) else {
            let known: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
            return Err(LiveError::Context { name, known: known.join(", ") });
        };
        let cluster = context.context.as_ref().map(|context| context.cluster.clone());
        let options = KubeConfigOptions { context: Some(name), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(unusable)?;
        Client::new(config, cluster, files, self.timeout)
    }

    /// kube does not say which files it has read.
    fn files(&self, kubeconfig: &Kubeconfig) -> Vec<PathBuf> {
        let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let default = std::env::home_dir().map(|home| home.join(".kube").join("config"));
        let users = kubeconfig.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
        let clusters = kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref());
        let named = users.flat_map(|user| [&user.client_certificate, &user.client_key, &user.token_file]);
        let named = named.chain(clusters.map(|cluster| &cluster.certificate_authority)).flatten().map(PathBuf::from);
        self.kubeconfig.clone().into_iter().chain(std::env::split_paths(&listed)).chain(default).chain(named).collect()
    }

    /// A kubeconfig that is named or damaged must not quietly give way to another cluster.
    fn is_in_a_pod(&self, error: &KubeconfigError) -> bool {
        let is_absent = match error {
            KubeconfigError::ReadConfig(cause, _) => cause.kind() == ErrorKind::NotFound,
            error => matches!(error, KubeconfigError::FindPath),
        };
        let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        let is_named = self.kubeconfig.is_some() || self.context.is_some() || is_set("KUBECONFIG");
        is_absent && !is_named && is_set("KUBERNETES_SERVICE_HOST")
    }
}

fn unusable(error: KubeconfigError) -> LiveError {
    LiveError::Kubeconfig(match error {
        // The parser would quote the lines around the fault, and with them perhaps a token.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(location) => format!("it is not valid at line {}", location.line()),
            None => "it is not valid".to_owned(),
        },
        KubeconfigError::ReadConfig(cause, path) => format!("{}: {cause}", path.display()),
        error => error.to_string(),
    })
}
