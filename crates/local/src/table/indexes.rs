//! Secondary indexes, kept by SQLite. dynoxide's own are tables that every write of any item pays for.

use std::collections::BTreeMap;

use dynoxide::actions::create_table::CreateTableRequest;
use dynoxide::storage::Storage;

use super::Error;

/// Each index's attributes: its hash key, its range key, and those that it projects.
pub type Indexes = BTreeMap<String, Vec<String>>;

/// Takes the indexes out of `request`, which is then for a table without any.
pub fn take(request: &mut CreateTableRequest) -> Indexes {
    request.attribute_definitions.retain(|key| ["pk", "sk"].contains(&&*key.attribute_name));
    let indexes = request.global_secondary_indexes.take().into_iter().flatten().map(|index| {
        let keys = index.key_schema.into_iter().map(|key| key.attribute_name);
        let projected = index.projection.non_key_attributes.into_iter().flatten();
        (index.index_name, keys.chain(projected).collect())
    });
    indexes.collect()
}

pub fn create(storage: &Storage, table: &str, indexes: &Indexes) -> Result<(), Error> {
    for (name, attributes) in indexes {
        let columns: Vec<_> = attributes.iter().map(|name| text_of(name)).collect();
        storage.conn().execute_batch(&format!(
            r#"CREATE INDEX IF NOT EXISTS "{name}" ON "{table}" ({}) WHERE {} IS NOT NULL"#,
            columns.join(", "),
            columns[0],
        ))?;
    }
    Ok(())
}

/// The SQL for an attribute's text. A query uses an index only if both spell it alike.
pub fn text_of(attribute: &str) -> String {
    match attribute {
        "pk" | "sk" => format!("substr({attribute}, 3)"),
        _ => format!("item_json ->> '$.{attribute}.S'"),
    }
}
