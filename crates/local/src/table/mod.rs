//! DynamoDB, played by dynoxide.
//!
//! This drives dynoxide's storage and actions rather than its `Database`, which hides the SQLite
//! connection (needed for the stream, the indexes and the reads) and sweeps every request token on
//! every transaction.

mod expiry;
mod indexes;
mod rows;
mod stream;

use std::collections::BTreeMap;
use std::path::Path;

use dynoxide::actions::create_table::CreateTableRequest;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use dynoxide::storage::Storage;
use dynoxide::{DynoxideError, actions};
use futures::FutureExt;
use serde::Serialize;

use crate::wire::{Reply, parse};

use indexes::Indexes;

pub use expiry::SweepCursor;
pub use stream::{Change, StreamPage};

pub type Error = DynoxideError;

/// `NORMAL` loses nothing when the process dies, and only the last commits in a power cut. The
/// exclusive lock saves two system calls a statement, and keeps out a second connection, with which
/// SQLite before 3.51.3 can lose commits. The longer log saves most of the checkpoints.
const DISK_SETTINGS: &str = "
    PRAGMA synchronous = NORMAL;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA cache_size = -32000;
    PRAGMA temp_store = MEMORY;";

/// More than the store's reads and dynoxide's writes use between them.
const STATEMENTS_KEPT: usize = 64;

pub struct Table {
    storage: Storage,
    kind: Kind,
}

enum Kind {
    /// dynoxide checks every request as DynamoDB would, and request tokens are honoured.
    Strict {
        /// The request and reply of each transaction that succeeded, by its `ClientRequestToken`.
        replays: BTreeMap<String, (Vec<u8>, Reply)>,
    },
    /// Reads come from the [`rows`], and tokens are ignored: in one process no reply is lost.
    Lean { indexes: Indexes },
}

impl Table {
    /// A table for the simulation, whose replies may be lost.
    pub fn in_memory() -> Result<Self, Error> {
        Self::over(Storage::memory()?, Kind::Strict { replays: BTreeMap::new() })
    }

    /// A table for `weir dev`.
    pub fn on_disk(path: &Path) -> Result<Self, Error> {
        let storage = Storage::new(&path.to_string_lossy())?;
        storage.conn().execute_batch(DISK_SETTINGS)?;
        Self::over(storage, Kind::Lean { indexes: Indexes::new() })
    }

    fn over(storage: Storage, kind: Kind) -> Result<Self, Error> {
        storage.conn().execute_batch(stream::SEQUENCE_INDEX)?;
        storage.conn().set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
        Ok(Self { storage, kind })
    }

    pub fn call(&mut self, operation: &str, body: &[u8]) -> Reply {
        self.try_call(operation, body).unwrap_or_else(|refusal| refusal)
    }

    fn try_call(&mut self, operation: &str, body: &[u8]) -> Result<Reply, Reply> {
        let storage = &self.storage;
        if let Kind::Lean { indexes } = &mut self.kind {
            match operation {
                "GetItem" => return answer_with(rows::get_item(storage, parse(body)?)),
                "BatchGetItem" => return answer_with(rows::batch_get_item(storage, parse(body)?)),
                "Query" => return answer_with(rows::query(storage, indexes, parse(body)?)),
                "CreateTable" => {
                    let mut request: CreateTableRequest = parse(body)?;
                    let table = request.table_name.clone();
                    *indexes = indexes::take(&mut request);
                    // Every start asks for the table, so this must also work when it exists.
                    let created = answer(actions::create_table::execute(storage, request));
                    return indexes::create(storage, &table, indexes).map_err(refusal).and(created);
                }
                _ => {}
            }
        }
        match operation {
            "GetItem" => answer(actions::get_item::execute(storage, parse(body)?)),
            "BatchGetItem" => answer(actions::batch_get_item::execute(storage, parse(body)?)),
            "Query" => answer(actions::query::execute(storage, parse(body)?)),
            "Scan" => answer(actions::scan::execute(storage, parse(body)?)),
            "PutItem" => answer(actions::put_item::execute(storage, parse(body)?)),
            "UpdateItem" => answer(actions::update_item::execute(storage, parse(body)?)),
            "DeleteItem" => answer(actions::delete_item::execute(storage, parse(body)?)),
            "TransactWriteItems" => self.transact(body),
            "CreateTable" => answer(actions::create_table::execute(storage, parse(body)?)),
            "DescribeTimeToLive" => {
                answer(actions::describe_time_to_live::execute(storage, parse(body)?))
            }
            "UpdateTimeToLive" => {
                answer(actions::update_time_to_live::execute(storage, parse(body)?))
            }
            _ => Err(Reply::unknown_operation(operation)),
        }
    }

    fn transact(&mut self, body: &[u8]) -> Result<Reply, Reply> {
        let mut request: TransactWriteItemsRequest = parse(body)?;
        let token = request.client_request_token.take();
        let write = actions::transact_write_items::execute(&self.storage, request);
        let (Some(token), Kind::Strict { replays }) = (token, &mut self.kind) else {
            return answer(write);
        };
        match replays.get(&token) {
            Some((first, reply)) if first == body => Ok(reply.clone()),
            Some(_) => Err(Reply::error(
                400,
                "IdempotentParameterMismatchException",
                "the token was first sent with another request",
            )),
            None => answer(write).inspect(|reply| {
                replays.insert(token, (body.to_vec(), reply.clone()));
            }),
        }
    }
}

fn answer<T: Serialize>(action: impl Future<Output = Result<T, Error>>) -> Result<Reply, Reply> {
    finish(action).map(|response| Reply::ok(&response)).map_err(refusal)
}

fn answer_with(json: Result<String, Error>) -> Result<Reply, Reply> {
    json.map(|json| Reply { status: 200, body: json.into() }).map_err(refusal)
}

fn refusal(error: Error) -> Reply {
    Reply { status: error.status_code(), body: error.to_json().into() }
}

fn finish<T>(action: impl Future<Output = T>) -> T {
    action.now_or_never().expect("dynoxide's SQLite backend never waits")
}

#[cfg(test)]
mod tests;
