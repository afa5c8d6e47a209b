//! Whether each provider takes a source's key, and is set to send it its webhooks.

use futures_util::future::join_all;
use hookfold_engine::{ApiAccess, Probe};
use hookfold_machines::counted;
use hookfold_providers::Endpoint;
use itertools::Itertools;
use url::Url;

use super::{Findings, Level};
use crate::config::Config;

const CHECK: &str = "endpoint";

impl Findings {
    pub(super) async fn check_endpoints(&mut self, config: &Config) {
        // Keys that cannot be read are a finding of the configuration, or this node only runs ingest.
        let apis = config.sources.keys().filter_map(|name| config.api_access(name.as_str()).ok()).collect_vec();
        let ask = async |access: &ApiAccess| {
            let probe = Probe::new(access);
            if access.catch_up.is_some() {
                probe.try_key().await?;
            }
            Ok(probe.endpoints().await)
        };
        for (access, answer) in apis.iter().zip(join_all(apis.iter().map(ask)).await) {
            let source = &access.source;
            match answer {
                Ok(Ok(Some(endpoints))) => self.check_endpoint(config, access, &endpoints),
                Ok(Ok(None)) => {
                    self.add(Level::Ok, CHECK, format!("not checked for {source}, since its provider lists none"))
                }
                // A key may well lack this one permission.
                Ok(Err(error)) if error.refusal().is_some() => {
                    self.add(Level::Warning, CHECK, format!("not checked for {source}: {error}"));
                }
                Ok(Err(error)) | Err(error) => self.add(Level::Error, "api", format!("{source}: {error}")),
            }
        }
    }

    fn check_endpoint(&mut self, config: &Config, ApiAccess { source: name, api, .. }: &ApiAccess, all: &[Endpoint]) {
        let Ok((_, source)) = config.source(name.as_str()) else { return };
        let own = all.iter().filter(|endpoint| source.is_at(name, &endpoint.url)).collect_vec();
        let enabled = own.iter().filter(|endpoint| endpoint.is_enabled).collect_vec();
        let ids = own.iter().map(|endpoint| &endpoint.id).join(", ");
        let lacking = api.needed_events().filter(|name| !enabled.iter().any(|endpoint| endpoint.gets(name))).join(", ");
        if own.is_empty() {
            let detail = format!(
                "none of the provider's {} leads to {name}; add one that ends in /webhooks/{}. \
                 If your proxy changes the path, set sources.{name}.api.endpoint to the URL that the provider has",
                counted(all.len(), "endpoint"),
                source.path_or(name)
            );
            self.add(Level::Error, CHECK, detail);
        } else if own.iter().map(|endpoint| Url::parse(&endpoint.url).map(|url| url.origin()).ok()).unique().count() > 1
        {
            let detail = format!(
                "the endpoints {ids} are on several hosts, and any may be {name}'s; \
                 set sources.{name}.api.endpoint to the URL of this one"
            );
            self.add(Level::Warning, CHECK, detail);
        } else if enabled.is_empty() {
            self.add(Level::Error, CHECK, format!("{name}'s endpoint {ids} is disabled; enable it at the provider"));
        } else if !lacking.is_empty() {
            let detail = format!("{name}'s endpoint {ids} lacks {lacking}; add these types at the provider");
            self.add(Level::Warning, CHECK, detail);
        } else {
            self.add(Level::Ok, CHECK, format!("{name}'s endpoint {ids} is enabled, and gets each type that it needs"));
        }
    }
}
