//! Weir's DynamoDB table: the only place that knows its keys and expressions.
//!
//! [`layout`] lists every kind of item. Writes that must be atomic are gathered in a [`Batch`].

mod action;
mod api_keys;
mod batch;
mod ceilings;
mod commit;
mod config;
mod item;
mod layout;
mod lease;
mod listing;
mod markers;
mod read;
mod retries;
mod scene;
mod schema;
mod timers;
mod together;
mod workflows;

use std::sync::Arc;

use aws_sdk_dynamodb::error::DisplayErrorContext;
use aws_types::SdkConfig;

pub use api_keys::ApiKey;
pub use batch::Batch;
pub use ceilings::Source;
pub use commit::{Guard, Outcome};
pub use lease::{Lease, Release};
pub use listing::{Listing, Nominees, Scope};
pub use markers::{Marker, MarkerKey, digest};
pub use read::Consistency;
pub use retries::Retries;
pub use schema::create_table;
pub use workflows::{Payload, decode_workflow};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A write that ends in this may or may not have taken effect.
    #[error("DynamoDB: {0}")]
    Call(String),
    #[error("too many others were changing the same items")]
    Contended,
    #[error("the table holds an item that cannot be read: {0}")]
    Damaged(String),
    #[error(
        "the table is in format {found}, from a newer weir; this one reads up to format {}",
        layout::FORMAT
    )]
    NewerFormat { found: u64 },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn call(error: impl std::error::Error + aws_sdk_dynamodb::error::ProvideErrorMetadata) -> Self {
        Self::Call(match error.code() {
            Some(code) => format!("{code}: {}", error.message().unwrap_or_default()),
            None => DisplayErrorContext(error).to_string(),
        })
    }
}

#[derive(Clone)]
pub struct Store {
    client: aws_sdk_dynamodb::Client,
    table: Arc<str>,
    hot_lanes: Arc<commit::HotLanes>,
    queue: Arc<together::Queue>,
}

impl Store {
    pub fn new(aws: &SdkConfig, table: &str) -> Self {
        Self {
            client: aws_sdk_dynamodb::Client::from_conf(
                aws_sdk_dynamodb::config::Builder::from(aws).allow_no_auth().build(),
            ),
            table: table.into(),
            hot_lanes: Arc::default(),
            queue: Arc::default(),
        }
    }
}
