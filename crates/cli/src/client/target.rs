//! Which server the commands talk to, and with which key.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use ureq::http::{HeaderValue, Uri};

/// Where `weir dev` keeps its data unless told otherwise.
const DEV_DATA: &str = ".weir";

pub struct Target {
    /// Without a closing slash.
    pub url: String,
    pub authorization: HeaderValue,
    pub is_loopback: bool,
}

impl Target {
    pub fn new(url: &str, key: &str) -> Result<Self> {
        let uri = url.parse::<Uri>().ok();
        let Some(uri) = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https"))) else {
            bail!("WEIR_URL must look like https://HOST or http://HOST:PORT, not {url:?}");
        };
        ensure!(key.bytes().all(|b| b.is_ascii_graphic()), "WEIR_TOKEN is not a key");
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            authorization: HeaderValue::try_from(format!("Bearer {key}"))?,
            is_loopback: matches!(uri.host(), Some("127.0.0.1" | "localhost" | "[::1]")),
        })
    }

    /// `WEIR_URL` and `WEIR_TOKEN`, or else the `weir dev` of this folder.
    pub fn from_environment() -> Result<Self> {
        let url = variable("WEIR_URL").or_else(|| dev_file("url")).context(
            "no server to talk to: run `weir dev` in this folder, or set WEIR_URL and WEIR_TOKEN",
        )?;
        // The local root key goes to the local server, and nowhere else.
        let is_dev = dev_file("url").is_some_and(|dev| dev == url.trim_end_matches('/'));
        let dev_key = || variable("WEIR_ROOT_KEY").or_else(|| dev_file("root-key"));
        let key = variable("WEIR_TOKEN").or_else(|| dev_key().filter(|_| is_dev));
        let missing =
            || format!("set WEIR_TOKEN to a key for {url}; `weir dev` keeps one in DATA/root-key");
        Self::new(&url, &key.with_context(missing)?)
    }
}

fn variable(name: &str) -> Option<String> {
    not_blank(&env::var(name).ok()?)
}

fn dev_file(name: &str) -> Option<String> {
    not_blank(&fs::read_to_string(Path::new(DEV_DATA).join(name)).ok()?)
}

fn not_blank(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
