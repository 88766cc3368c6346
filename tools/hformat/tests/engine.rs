//! The shares that an engine reads on its own threads hold the rows of an ordinary scan.

mod common;

use common::{Folder, rows};
use hformat::{
    Context, Reading, Writing,
    core::{ReadOptions, WriteOptions, plain},
};
use hformat_conformance::json_rows;

#[test]
fn shares_give_the_same_rows_under_any_filter_and_in_either_form_of_string() {
    let line = |id: u32| {
        let [sparse, word] = [(7, id.to_string()), (5, format!("a word of some length: é{}", id % 3))]
            .map(|(gap, text)| if id.is_multiple_of(gap) { "\\N".to_owned() } else { text });
        format!("{id}|{}.{}|{sparse}|{word}|unique {id}\n", id * 7919 % 1000, id % 100)
    };
    let (folder, lines) = (Folder::new(), String::from_iter((0..45_000).map(line)));
    let text = folder.text("text", "id int, full decimal(9,2), sparse decimal(9,1), word string, own string", &lines);
    text.convert(folder.path("t.orc"), &Writing::default()).unwrap();
    let filters = ["id >= 0", "full > 10", "full < 0.5", "id IN (3, 8191, 8192, 19999, 30000, 44999)"];
    for (filter, string_views) in filters.into_iter().zip([true, false].into_iter().cycle()) {
        let reading = Reading { filter: Some(filter.into()), ..Reading::default() };
        let scan = Context::default().scan(&[folder.path("t.orc")], &reading).unwrap();
        let shares = scan.shares(2, &WriteOptions { string_views, ..WriteOptions::default() }).unwrap();
        let batches = Vec::from_iter(shares.into_iter().flatten().map(Result::unwrap));
        assert_eq!(batches[0].column(3).data_type().to_string(), if string_views { "Utf8View" } else { "Utf8" });
        let imported = batches.iter().map(|it| plain::import(scan.schema(), it, &ReadOptions::default()).unwrap());
        assert!(json_rows(scan.schema(), &Vec::from_iter(imported)) == rows(&scan), "{filter}");
    }
}
