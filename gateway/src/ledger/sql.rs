//! Short ways to run cached statements and to read drover's types from their columns.

use crate::fault::Result;
use drover_bus::{TaskId, Timestamp};
use rusqlite::types::{FromSql, Type};
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;
use std::str::FromStr;

type Read<T> = rusqlite::Result<T>;

pub trait Sql {
    /// Returns how many rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;
    fn first<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row) -> Read<T>) -> Result<Option<T>>;
    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Read<T>) -> Result<Vec<T>>;

    /// The first column of the first row, if there is one and it is not NULL.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.first(sql, params, |row| row.get(0))?.flatten())
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.value::<i64>(sql, params)?.unwrap_or(0) as u64)
    }

    fn task_ids(&self, sql: &str, params: impl Params) -> Result<Vec<TaskId>> {
        self.all(sql, params, |row| row.get(0).map(TaskId))
    }
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn first<T>(&self, sql: &str, params: impl Params, read: impl FnOnce(&Row) -> Read<T>) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Read<T>) -> Result<Vec<T>> {
        Ok(self.prepare_cached(sql)?.query_map(params, read)?.collect::<Read<_>>()?)
    }
}

pub trait Columns {
    fn text(&self, index: usize) -> Read<Option<&str>>;
    fn time(&self, index: usize) -> Read<Option<Timestamp>>;
    fn unsigned(&self, index: usize) -> Read<u64>;

    fn parsed<T: FromStr<Err = drover_bus::Error>>(&self, index: usize) -> Read<T> {
        self.text(index)?.unwrap_or_default().parse().map_err(|cause| unreadable(index, cause))
    }

    fn maybe_parsed<T: FromStr<Err = drover_bus::Error>>(&self, index: usize) -> Read<Option<T>> {
        self.text(index)?.map(|_| self.parsed(index)).transpose()
    }

    /// NULL reads as JSON's `null`.
    fn json<T: DeserializeOwned>(&self, index: usize) -> Read<T> {
        serde_json::from_str(self.text(index)?.unwrap_or("null")).map_err(|cause| unreadable(index, cause))
    }
}

impl Columns for Row<'_> {
    fn text(&self, index: usize) -> Read<Option<&str>> {
        self.get_ref(index)?.as_str_or_null().map_err(|cause| unreadable(index, cause))
    }

    fn time(&self, index: usize) -> Read<Option<Timestamp>> {
        Ok(self.get::<_, Option<i64>>(index)?.map(Timestamp))
    }

    fn unsigned(&self, index: usize) -> Read<u64> {
        Ok(self.get::<_, i64>(index)?.max(0) as u64)
    }
}

fn unreadable(index: usize, cause: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(index, Type::Text, Box::new(cause))
}
