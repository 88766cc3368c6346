use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{layout::Position, read::Input};

fn decode(bytes: &[u8], version: Version, sign: Sign, counts: &[usize]) -> Vec<i64> {
    let mut reader = IntegerReader::new(Input::of(bytes), Position::default(), version, sign).unwrap();
    let mut values = Vec::new();
    counts.iter().for_each(|&count| reader.read(count, |block| values.extend(block)).unwrap());
    assert!(reader.read(1, |_| ()).is_err(), "the stream holds more values");
    values
}

#[test]
fn the_examples_of_the_specification_decode() {
    let patched = [2030, 2000, 2020, 1_000_000].into_iter().chain((2040..=2190).step_by(10)).collect();
    let patched_bytes = b"\x8e\x13\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\x64\x6e\x78\x82\x8c\x96\xa0\xaa\xb4\xbe\xfc\xe8";
    let cases: [(&[u8], Version, Vec<i64>); 6] = [
        (b"\x61\xff\x64", Version::V1, (1..=100).rev().collect()),
        (b"\xfb\x02\x03\x06\x07\x0b", Version::V1, vec![2, 3, 6, 7, 11]),
        (b"\x0a\x27\x10", Version::V2, vec![10_000; 5]),
        (b"\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef", Version::V2, vec![23_713, 43_806, 57_005, 48_879]),
        (patched_bytes, Version::V2, patched),
        (b"\xc6\x09\x02\x02\x22\x42\x42\x46", Version::V2, vec![2, 3, 5, 7, 11, 13, 17, 19, 23, 29]),
    ];
    for (bytes, version, expected) in cases {
        assert_eq!(decode(bytes, version, Sign::Unsigned, &[1, expected.len() - 1]), expected, "{bytes:x?}");
    }
}

/// Stretches of noise, repeats and slopes, at any magnitude.
fn stretches(rng: &mut StdRng) -> Vec<i64> {
    let mut values = Vec::new();
    for _ in 0..rng.random_range(1..4) {
        let edge = [i64::MIN, i64::MAX, 0, rng.random::<i64>() >> rng.random_range(0..64)];
        let (mut value, shift, kind) = (edge[rng.random_range(0..4)], rng.random_range(0..64), rng.random_range(0..6));
        let base = value;
        for _ in 0..[1, 2, 3, 4, 11, 511, 1100][rng.random_range(0..7)] {
            let noise = (rng.random::<u64>() >> shift) as i64;
            value = match kind {
                0 => base.wrapping_add(noise),
                1 => value.wrapping_add(noise),
                2 => value.wrapping_sub(noise),
                3 => value.wrapping_add(base >> shift),
                4 if rng.random_ratio(1, 20) => noise,
                _ => value,
            };
            values.push(value);
        }
    }
    values
}

#[test]
fn any_integers_survive_encoding() {
    let mut rng = StdRng::seed_from_u64(1);
    for case in 0..3000 {
        let (values, mut bytes) = (stretches(&mut rng), Vec::new());
        let (sign, packing) =
            ([Sign::Signed, Sign::Unsigned][case % 2], [Packing::Tight, Packing::Aligned][case / 2 % 2]);
        encode_integers(&values, sign, packing, &mut bytes);
        let cut = rng.random_range(0..=values.len());
        assert_eq!(decode(&bytes, Version::V2, sign, &[cut, values.len() - cut]), values, "case {case}");
    }
}

/// A run of any kind that [`small`] takes, or of a kind that only looks like one, written from the specification.
fn small_run(rng: &mut StdRng, bytes: &mut Vec<u8>) -> Vec<u64> {
    let (value, count) = (rng.random::<u8>(), [1, 2, 7, 8, 9, 16, 17, 256, 257][rng.random_range(0..9)]);
    let header = |kind: u8, code: u8| [kind << 6 | code << 1 | ((count - 1) >> 8) as u8, (count - 1) as u8];
    match rng.random_range(0..3) {
        0 => {
            let (extra, high) = (rng.random_range(0..8), rng.random_ratio(1, 8));
            bytes.extend(if high { vec![8 | extra, 1, value] } else { vec![extra, value] });
            vec![u64::from(high) << 8 | u64::from(value); usize::from(extra) + 3]
        }
        1 => {
            let width = rng.random_range(1..=9);
            let values: Vec<u64> = (0..count).map(|_| rng.random_range(0..1 << width)).collect();
            let bits: Vec<u8> =
                values.iter().flat_map(|it| (0..width).rev().map(move |bit| (it >> bit & 1) as u8)).collect();
            bytes.extend(header(DIRECT, width - 1));
            bytes.extend(
                bits.chunks(8).map(|bits| bits.iter().zip((0..8).rev()).map(|(bit, at)| bit << at).sum::<u8>()),
            );
            values
        }
        _ => {
            bytes.extend(header(DELTA, 0));
            varint::write(value.into(), bytes);
            bytes.push(0);
            vec![value.into(); count]
        }
    }
}

#[test]
fn short_runs_of_small_values_decode_in_any_order() {
    let (mut rng, mut taken) = (StdRng::seed_from_u64(3), 0);
    for case in 0..300 {
        let (sign, mut bytes) = ([Sign::Signed, Sign::Unsigned][case % 2], Vec::new());
        let stored: Vec<u64> = (0..80).flat_map(|_| small_run(&mut rng, &mut bytes)).collect();
        let values: Vec<i64> = stored.into_iter().map(|stored| sign.decode(stored)).collect();
        let cut = rng.random_range(0..=values.len());
        assert_eq!(decode(&bytes, Version::V2, sign, &[cut, values.len() - cut]), values, "case {case}");
        taken += small::decode(&bytes, &mut [0; 1024], 512).1;
    }
    assert!(taken > 3000, "{taken}");
    let rising = [&b"\xc0\x03\x05\x02"[..], &[0; 300]].concat();
    assert_eq!(decode(&rising, Version::V2, Sign::Unsigned, &[454])[..5], [5, 6, 7, 8, 0]);
}

#[test]
fn the_wordwise_varints_agree_with_the_bytewise() {
    let (mut rng, mut decoded) = (StdRng::seed_from_u64(2), 0);
    for case in 0..1000 {
        let (values, mut fast, mut plain) = (stretches(&mut rng), Vec::new(), Vec::new());
        varint::write_all(&values, &mut fast);
        values.iter().for_each(|&value| varint::write_signed(value.into(), &mut plain));
        assert_eq!(fast, plain, "case {case}");
        let mut found = vec![0; values.len()];
        let (_, count) = varint::read_short(&plain, &mut found);
        assert_eq!(found[..count], values[..count], "case {case}");
        decoded += count;
    }
    assert!(decoded > 50_000);
}
