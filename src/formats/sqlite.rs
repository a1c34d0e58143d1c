//! What a SQLite file holds, whatever the order of its pages.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

const MAGIC: &[u8] = b"SQLite format 3\0";
pub const HEADER_BYTES: usize = 100;
const SCHEMA_COOKIE: usize = 40;
const COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];

/// Empty if it is no regular file.
pub fn header_of(path: &Path) -> Vec<u8> {
    let mut header = Vec::new();
    let file = path.is_file().then(|| std::fs::File::open(path).ok()).flatten();
    let _ = file.map(|file| file.take(HEADER_BYTES as u64).read_to_end(&mut header));
    header
}

/// It grows with each change to the schema. `None` if the header is no database's.
pub fn schema_version(header: &[u8]) -> Option<u32> {
    let cookie = header.get(SCHEMA_COOKIE..)?.first_chunk().filter(|_| header.starts_with(MAGIC))?;
    Some(u32::from_be_bytes(*cookie))
}

/// The database that a journal belongs to, or else the file itself.
pub fn main_file(path: &Path) -> PathBuf {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    COMPANIONS.iter().find_map(|end| name.strip_suffix(end)).map_or(path.into(), |name| path.with_file_name(name))
}

/// It holds the changes that the database's own file lacks so far.
pub fn journal_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(COMPANIONS[0]);
    name.into()
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A line for each column too, so that one with times in it does not hide the others.
fn digest_of_rows(database: &Connection, table: &str) -> rusqlite::Result<String> {
    let mut statement = database.prepare(&format!("SELECT * FROM \"{}\"", table.replace('"', "\"\"")))?;
    let (mut count, mut whole, mut columns) = (0_u64, 0_u64, vec![0_u64; statement.column_count()]);
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let mut of_row = 0;
        for (column, sum) in columns.iter_mut().enumerate() {
            let cell = match row.get_ref(column)? {
                ValueRef::Null => 0,
                ValueRef::Integer(number) => hash_of((1, number)),
                ValueRef::Real(number) => hash_of((2, number.to_bits())),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => hash_of(bytes),
            };
            (*sum, of_row) = (sum.wrapping_add(cell), hash_of((of_row, cell)));
        }
        (count, whole) = (count + 1, whole.wrapping_add(of_row));
    }
    let sums = columns.iter().chain([&whole]).map(|sum| format!("{table} x{sum:x}\n"));
    Ok(format!("{table} has {count} rows\n{}", sums.collect::<String>()))
}

/// Lines for each table. Indexes and the order of rows play no part. Reading a journal makes a file beside it, so
/// that is done only if it `is_a_copy`.
pub fn digest_of_tables(path: &Path, is_a_copy: bool) -> Option<String> {
    schema_version(&header_of(path))?;
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let address = format!("file:{name}?immutable={}", u8::from(!(is_a_copy && journal_of(path).exists())));
    let database =
        Connection::open_with_flags(address, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI).ok()?;
    let query = "SELECT name FROM sqlite_schema WHERE rootpage > 0 AND type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
    let names: rusqlite::Result<Vec<String>> =
        database.prepare(query).ok()?.query_map([], |row| row.get(0)).ok()?.collect();
    names.ok()?.iter().map(|table| digest_of_rows(&database, table).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rows_count() {
        let folder = tempfile::tempdir().unwrap();
        let made = |name: &str, statements: &str| {
            let path = folder.path().join(name);
            Connection::open(&path).unwrap().execute_batch(&format!("CREATE TABLE t(a, b); {statements}")).unwrap();
            (digest_of_tables(&path, false).unwrap(), schema_version(&header_of(&path)).unwrap())
        };
        let plain = made("a?.db", "INSERT INTO t VALUES (1, 'x'); INSERT INTO t VALUES (2.5, NULL)");
        let indexed = made("b.db", "CREATE INDEX i ON t(a); INSERT INTO t VALUES (2.5, NULL), (1, 'x'); ANALYZE");
        let other = made("c.db", "INSERT INTO t VALUES (1, 'y'), (2.5, NULL)");
        assert!(plain.0.starts_with("t has 2 rows") && plain.0 == indexed.0 && plain.0 != other.0);
        assert!(plain.1 == other.1 && plain.1 != indexed.1);
        assert_eq!(main_file("x/a.db-wal".as_ref()), Path::new("x/a.db"));
    }
}
