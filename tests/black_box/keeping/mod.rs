//! Keeping a deployment safe: backups, restores, the doctor and the packages.

mod backup;
mod doctor;
mod package;
mod restore;

use drover_tests::*;

/// Stops the deployment, and puts the backup `file` in its ledger's place.
#[track_caller]
fn restore(drover: &Drover, file: &str) -> Value {
    drover.ok(&["down", "--cancel"]);
    let ran = drover.run(&["restore", file, "--json"]);
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.json()
}

/// Overwrites the first page of a table or an index, which leaves the header and the schema readable.
fn damage(file: &std::path::Path, table: &str) {
    let sql = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    let start: u32 = rusqlite::Connection::open(file).unwrap().query_row(sql, [table], |row| row.get(0)).unwrap();
    let mut bytes = std::fs::read(file).unwrap();
    bytes[start as usize..][..4096].fill(0xa5);
    std::fs::write(file, bytes).unwrap();
}
