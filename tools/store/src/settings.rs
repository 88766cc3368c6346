//! Sets up each kind of store from its usual variables and files.

use std::{collections::BTreeMap, env, path::PathBuf, sync::Arc, time::Duration};

use hdfs_native_object_store::HdfsObjectStoreBuilder;
use hformat_core::{Error, Result};
use ini::Ini;
use object_store::{
    ClientOptions, ObjectStore, RetryConfig, aws::AmazonS3Builder, azure::MicrosoftAzureBuilder,
    gcp::GoogleCloudStorageBuilder,
};

use crate::{failure::Failures, runtime::Runtime};

/// For one request, which carries a few megabytes beside many others.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Any of these tells the S3 client where to get credentials, or that it needs none.
const AWS_CREDENTIALS: [&str; 5] = [
    "aws_access_key_id",
    "aws_web_identity_token_file",
    "aws_container_credentials_relative_uri",
    "aws_container_credentials_full_uri",
    "aws_skip_signature",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    S3,
    Google,
    Azure,
    Hdfs,
}

impl Service {
    /// How the names of its variables start.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::S3 => "AWS_",
            Self::Google => "GOOGLE_",
            Self::Azure => "AZURE_",
            Self::Hdfs => "HADOOP_",
        }
    }
}

#[derive(PartialEq, Eq)]
pub struct Settings {
    pub service: Service,
    /// By `object_store`'s names, which are the variables' in lower case.
    pub values: BTreeMap<String, String>,
}

fn aws_section(variable: &str, file: &str, section: &str) -> Result<Option<ini::Properties>> {
    let usual = || Some(env::home_dir()?.join(".aws").join(file));
    let Some(path) = env::var_os(variable).map(PathBuf::from).or_else(usual).filter(|path| path.is_file()) else {
        return Ok(None);
    };
    // The parser's message may quote the line.
    let unreadable = |_| Error::usage("it cannot be read as AWS settings", "correct it").in_file(path.display());
    Ok(Ini::load_from_file_noescape(&path).map_err(unreadable)?.delete(Some(section)))
}

impl Settings {
    pub fn read(scheme: &str) -> Result<Self> {
        let service = match scheme {
            "s3" | "s3a" | "s3n" => Service::S3,
            "gs" => Service::Google,
            "abfs" | "abfss" | "az" => Service::Azure,
            "hdfs" | "viewfs" => Service::Hdfs,
            _ => {
                let remedy = "use s3://, gs://, abfs:// or hdfs://, or pipe the file in as -";
                return Err(Error::usage(format!("{scheme}:// is not a kind of store"), remedy));
            }
        };
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let name = name.to_str().filter(|name| name.starts_with(service.prefix()))?.to_lowercase();
            Some((name, value.into_string().ok().filter(|value| !value.is_empty())?))
        };
        let mut settings = Self { service, values: env::vars_os().filter_map(text).collect() };
        settings.also_named("azure_storage_account", "azure_storage_account_name");
        settings.also_named("azure_storage_key", "azure_storage_account_key");
        if service == Service::S3 {
            settings.add_aws_profile()?;
        }
        Ok(settings)
    }

    fn also_named(&mut self, usual: &str, own: &str) {
        if let Some(value) = self.values.remove(usual) {
            self.values.entry(own.to_owned()).or_insert(value);
        }
    }

    fn has_aws_credentials(&self) -> bool {
        AWS_CREDENTIALS.iter().any(|name| self.values.contains_key(*name))
    }

    /// Takes from `~/.aws` what the variables do not give. `object_store` reads only variables.
    fn add_aws_profile(&mut self) -> Result<()> {
        let named = self.values.get("aws_profile").cloned();
        let name = named.as_deref().unwrap_or("default");
        let in_config = if name == "default" { name.to_owned() } else { format!("profile {name}") };
        let sections = [
            aws_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name)?,
            aws_section("AWS_CONFIG_FILE", "config", &in_config)?,
        ];
        let find = |key: &str| sections.iter().flatten().find_map(|section| section.get(key)).map(str::to_owned);
        self.also_named("aws_endpoint", "aws_endpoint_url");
        self.also_named("aws_default_region", "aws_region");
        for (key, own) in [("region", "aws_region"), ("endpoint_url", "aws_endpoint_url")] {
            if let Some(value) = find(key) {
                self.values.entry(own.to_owned()).or_insert(value);
            }
        }
        if self.has_aws_credentials() {
            return Ok(());
        }
        // Going on with other credentials would act as someone whom the user did not choose.
        if ["role_arn", "sso_session", "sso_start_url", "credential_process"].iter().any(|key| find(key).is_some()) {
            let remedy = "run eval \"$(aws configure export-credentials --format env)\" first";
            return Err(Error::usage(format!("the AWS profile `{name}` signs in by a role, SSO or a program"), remedy));
        }
        if named.is_some() && sections.iter().all(Option::is_none) {
            return Err(Error::usage(format!("there is no AWS profile `{name}`"), "correct AWS_PROFILE"));
        }
        for key in ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"] {
            self.values.extend(find(key).map(|value| (key.to_owned(), value)));
        }
        let no_instance =
            self.values.get("aws_ec2_metadata_disabled").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        if no_instance && !self.has_aws_credentials() {
            let remedy =
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or for a public bucket AWS_SKIP_SIGNATURE=true";
            return Err(Error::usage("there are no AWS credentials", remedy));
        }
        Ok(())
    }

    /// Passes a builder each setting that it knows.
    fn configure<B, K: std::str::FromStr>(&self, builder: B, set: fn(B, K, String) -> B) -> B {
        let known = self.values.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.clone())));
        known.fold(builder, |builder, (key, value)| set(builder, key, value))
    }

    pub fn build(&self, root: &str) -> Result<Arc<dyn ObjectStore>> {
        let is_address = |name: &str| name.contains("endpoint") || name.ends_with("base_url");
        let plain = self.values.iter().any(|(name, value)| is_address(name) && value.starts_with("http://"));
        let options = ClientOptions::new().with_timeout(TIMEOUT).with_allow_http(plain);
        let retry = RetryConfig { retry_timeout: 2 * TIMEOUT, ..RetryConfig::default() };
        let (place, runtime) = (root.split_once("://").unwrap_or_default().1, Runtime::shared()?);
        let build = || -> object_store::Result<Arc<dyn ObjectStore>> {
            Ok(match self.service {
                Service::S3 => {
                    let builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
                    Arc::new(self.configure(builder, AmazonS3Builder::with_config).with_bucket_name(place).build()?)
                }
                Service::Google => {
                    let builder = GoogleCloudStorageBuilder::new().with_client_options(options).with_retry(retry);
                    let builder = self.configure(builder, GoogleCloudStorageBuilder::with_config);
                    Arc::new(builder.with_bucket_name(place).build()?)
                }
                Service::Azure => {
                    // It also reads a variable of managed identities that has no prefix.
                    let builder = MicrosoftAzureBuilder::from_env().with_client_options(options).with_retry(retry);
                    Arc::new(self.configure(builder, MicrosoftAzureBuilder::with_config).with_url(root).build()?)
                }
                Service::Hdfs => {
                    let builder = HdfsObjectStoreBuilder::new().with_io_runtime(runtime.handle.clone());
                    // With no host it is the cluster of `fs.defaultFS`.
                    Arc::new(if place.is_empty() { builder } else { builder.with_url(root) }.build()?)
                }
            })
        };
        build().map_err(|error| Failures::new(Some(self)).explain(error))
    }
}
