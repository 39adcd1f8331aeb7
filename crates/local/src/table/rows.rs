//! Reads answered straight from dynoxide's rows, which hold each item as its JSON on the wire.
//!
//! dynoxide's own reads compile their SQL anew, and decode and encode every item. A test checks
//! that both give the same answers. What weir's store does not send is refused, not ignored.

use std::collections::BTreeMap;

use dynoxide::storage::Storage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Error;
use super::indexes::{Indexes, text_of};

const PAGE_BYTES_MAX: usize = 1 << 20;
/// A parameter as the `pk` and `sk` columns hold it, led by its type.
const KEY: &str = "'S:' || ?";

/// Weir's keys are all text.
#[derive(Deserialize)]
enum Text {
    S(String),
}

#[derive(Deserialize)]
struct Key {
    pk: Text,
    sk: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct GetItem {
    table_name: String,
    key: Key,
    #[serde(rename = "ConsistentRead")]
    _consistent_read: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct BatchGetItem {
    request_items: BTreeMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Keys {
    keys: Vec<Key>,
    #[serde(rename = "ConsistentRead")]
    _consistent_read: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Query {
    table_name: String,
    index_name: Option<String>,
    key_condition_expression: String,
    filter_expression: Option<String>,
    #[serde(default)]
    expression_attribute_names: BTreeMap<String, String>,
    expression_attribute_values: BTreeMap<String, Text>,
    scan_index_forward: Option<bool>,
    select: Option<Select>,
    limit: usize,
    #[serde(rename = "ConsistentRead")]
    _consistent_read: Option<bool>,
}

#[derive(Deserialize)]
enum Select {
    #[serde(rename = "COUNT")]
    Count,
}

pub fn get_item(storage: &Storage, request: GetItem) -> Result<String, Error> {
    let item = item(storage, &request.table_name, &request.key)?;
    Ok(item.map_or_else(|| "{}".into(), |item| format!(r#"{{"Item":{item}}}"#)))
}

pub fn batch_get_item(storage: &Storage, request: BatchGetItem) -> Result<String, Error> {
    let mut tables = Vec::new();
    for (table, Keys { keys, .. }) in request.request_items {
        let items = keys.iter().filter_map(|key| item(storage, &table, key).transpose());
        let items = items.collect::<Result<Vec<_>, _>>()?.join(",");
        tables.push(format!(r#""{table}":[{items}]"#));
    }
    Ok(format!(r#"{{"Responses":{{{}}}}}"#, tables.join(",")))
}

fn item(storage: &Storage, table: &str, key: &Key) -> Result<Option<String>, Error> {
    let Key { pk: Text::S(pk), sk: Text::S(sk) } = key;
    let sql = format!(r#"SELECT item_json FROM "{table}" WHERE pk = {KEY} AND sk = {KEY}"#);
    let mut statement = storage.conn().prepare_cached(&sql)?;
    let mut rows = statement.query([pk, sk])?;
    Ok(rows.next()?.map(|row| row.get(0)).transpose()?)
}

pub fn query(storage: &Storage, indexes: &Indexes, request: Query) -> Result<String, Error> {
    let unknown = || Error::ValidationException("the local table knows no such query".into());
    let Sql { text, parameters, key_names } = request.to_sql(indexes).ok_or_else(unknown)?;
    let mut statement = storage.conn().prepare_cached(&text)?;
    for (index, Text::S(parameter)) in parameters.into_iter().enumerate() {
        statement.raw_bind_parameter(index + 1, parameter)?;
    }
    let mut rows = statement.raw_query();
    let (mut items, mut count, mut scanned, mut last_key) = (String::new(), 0, 0, Value::Null);
    while let Some(row) = rows.next()? {
        if let Ok(item) = row.get_ref(0)?.as_str() {
            items.extend([if items.is_empty() { "" } else { "," }, item]);
            count += 1;
        }
        scanned += 1;
        if scanned == request.limit || items.len() > PAGE_BYTES_MAX {
            for (index, name) in key_names.iter().enumerate() {
                last_key[name] = json!({"S": row.get::<_, String>(index + 1)?});
            }
            break;
        }
    }
    Ok(format!(r#"{{"Items":[{items}],"Count":{count},"LastEvaluatedKey":{last_key}}}"#))
}

/// Each row is an item, or null if the filter drops it, and then the values of `key_names`.
struct Sql<'a> {
    text: String,
    parameters: Vec<&'a Text>,
    key_names: Vec<&'a str>,
}

impl Query {
    /// Knows only the forms of expression that weir's store writes.
    fn to_sql<'a>(&'a self, indexes: &'a Indexes) -> Option<Sql<'a>> {
        let (mut item, mut key_names) = ("item_json".to_owned(), vec!["pk", "sk"]);
        let (mut hash, mut range, mut value) = ("pk".to_owned(), "sk".to_owned(), KEY);
        if let Some(index) = &self.index_name {
            let attributes = indexes.get(index)?;
            let names = key_names.iter().copied().chain(attributes.iter().map(String::as_str));
            let fields = names.map(|name| format!("'{name}', json_object('S', {})", text_of(name)));
            item = format!("json_object({})", fields.collect::<Vec<_>>().join(", "));
            key_names.extend(attributes[..2].iter().map(String::as_str));
            (hash, range, value) = (text_of(&attributes[0]), text_of(&attributes[1]), "?");
        }
        if let Some(Select::Count) = self.select {
            item = "''".into();
        }
        let mut placeholders = Vec::new();
        if let Some(filter) = &self.filter_expression {
            let (name, wanted) = filter.split_once(" = ")?;
            let filtered = text_of(self.expression_attribute_names.get(name)?);
            item = format!("iif({filtered} = ?, {item}, NULL)");
            placeholders.push(wanted);
        }
        let words: Vec<_> = self.key_condition_expression.split(' ').collect();
        let bound = match words[..] {
            [_, "=", _] => String::new(),
            [_, "=", _, "AND", _, order @ ("<" | ">"), _] => format!("AND {range} {order} {value}"),
            [_, "=", _, "AND", _, "BETWEEN", _, "AND", _] => {
                format!("AND {range} BETWEEN {value} AND {value}")
            }
            _ => return None,
        };
        placeholders.extend(words.into_iter().filter(|word| word.starts_with(':')));

        let keys = key_names.iter().map(|name| text_of(name)).collect::<Vec<_>>().join(", ");
        let direction = if self.scan_index_forward == Some(false) { "DESC" } else { "ASC" };
        let text = format!(
            r#"SELECT {item}, {keys} FROM "{}" WHERE {hash} = {value} {bound}
               ORDER BY {range} {direction}"#,
            self.table_name
        );
        let parameters =
            placeholders.iter().map(|name| self.expression_attribute_values.get(*name));
        Some(Sql { text, parameters: parameters.collect::<Option<_>>()?, key_names })
    }
}
