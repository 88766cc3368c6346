//! Hive's own bucket hashes and partition names.

use std::fs;

use hformat::{Bucketing, Context, Reading, TableDef, core::Field};
use hformat_table::{bucket::Bucketer, partition};
use serde_json::{Map, Value};

fn vectors(name: &str) -> Vec<Value> {
    let text = fs::read_to_string(format!("{}/../../testdata/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_key_hashes_as_in_hive() {
    let (folder, vectors) = (tempfile::tempdir().unwrap(), vectors("bucketing.jsonl"));
    assert_eq!(vectors.len(), 384);
    for vector in vectors {
        let (types, values) = (vector["types"].as_array().unwrap(), vector["values"].as_array().unwrap());
        let names: Vec<String> = (0..types.len()).map(|index| format!("c{index}")).collect();
        let columns = names.iter().zip(types).map(|(name, ty)| Field::new(name, ty.as_str().unwrap().parse().unwrap()));
        let row: Map<_, _> = names.iter().cloned().zip(values.iter().cloned()).collect();
        let path = folder.path().join("row.jsonl");
        fs::write(&path, Value::from(row).to_string()).unwrap();
        let table = Some(TableDef { columns: columns.collect(), ..TableDef::default() });
        let scan = Context::default().scan(&[path], &Reading { table, ..Reading::default() }).unwrap();
        let batch = scan.batches().next().unwrap().unwrap();
        for (version, key) in [(1, "v1"), (2, "v2")] {
            let bucketing = Bucketing { columns: names.clone(), sorted_by: Vec::new(), count: 1, version };
            let hashes = Bucketer::new(&bucketing, scan.schema()).unwrap().hashes(&batch);
            assert_eq!(hashes[0], vector[key], "{key} of {vector}");
        }
    }
}

#[test]
fn every_value_names_its_folder_as_in_hive() {
    let vectors = vectors("partition-names.jsonl");
    assert_eq!(vectors.len(), 89);
    for vector in vectors {
        let (value, name) = (vector["value"].as_str(), format!("k={}", vector["escaped"].as_str().unwrap()));
        assert_eq!(partition::folder_name("k", value).unwrap(), name);
        let read_back = value.and_then(partition::parse_value).map(str::to_owned);
        assert_eq!(partition::parse_folder(&name), Some(("k".to_owned(), read_back)));
    }
}
