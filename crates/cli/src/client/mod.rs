//! The HTTP API as typed calls. Each may be sent twice without harm, unless it says otherwise.

mod settings;
mod target;
mod transport;
mod workflows;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::Method;

pub use settings::Subject;
pub use target::Target;
pub use transport::Refusable;
use transport::{Reply, Transport};
pub use workflows::fresh_idempotency_key;

pub struct Client(Transport);

impl Client {
    pub fn new(target: Target) -> Self {
        Self(Transport::new(target))
    }

    pub fn url(&self) -> &str {
        self.0.url()
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.0.send(Method::GET, path, None)?.json()
    }

    fn send(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Reply> {
        self.0.send(method, path, Some(&serde_json::to_vec(body)?))
    }

    /// Every item of a list. `open` splits a page into its items and the next page's cursor.
    fn get_all<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        open: impl Fn(Page) -> (Vec<T>, Option<String>),
    ) -> Result<Vec<T>> {
        let (mut all, mut cursor) = (Vec::new(), None);
        loop {
            let (items, next) = open(self.get(&with_query(path, [("cursor", cursor)])?)?);
            all.extend(items);
            if next.is_none() {
                return Ok(all);
            }
            cursor = next;
        }
    }
}

/// Leaves out the fields that have no value.
fn with_query(path: &str, fields: impl Serialize) -> Result<String> {
    let query = serde_urlencoded::to_string(fields)?;
    Ok(if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") })
}
